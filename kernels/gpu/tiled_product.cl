/* A product (operands.cl) in tiles that pass through local memory. B is [depth][pitch].
 *
 * A group makes TILE_ROWS x TILE_COLUMNS results, STEP of the depth at a time, and fetches each step while it
 * multiplies the one before. A work-item makes ROW_QUADS x COLUMN_QUADS blocks of 4 x 4, spread over the tile so that
 * neighbouring work-items read neighbouring quads. */
#define ITEMS_DOWN (TILE_ROWS / 4 / ROW_QUADS)
#define ITEMS_ACROSS (TILE_COLUMNS / 4 / COLUMN_QUADS)
#define STEP_QUADS (STEP / 4)
#define A_QUADS (TILE_ROWS * STEP_QUADS)
#define B_PITCH (TILE_COLUMNS / 4)
#define B_QUADS (STEP * B_PITCH)
/* A is turned to [STEP][rows] as it is stored. The spare quad spreads those stores over the memory's banks. */
#define A_PITCH (TILE_ROWS / 4 + 1)
#define EACH_SUM EACH(r, 4 * ROW_QUADS) EACH(c, COLUMN_QUADS)
#define ROW(r) (begin + 4 * (down + (r) / 4 * ITEMS_DOWN) + (r) % 4)
#define COLUMN(c) (left + 4 * (across + (c) * ITEMS_ACROSS))

#define FETCH(base)                                                                                              \
  EACH(turn, TURNS(A_QUADS)) next_a[turn] = SOURCE_QUAD(rows[turn], (base) + 4 * (ITEM % STEP_QUADS));           \
  EACH(turn, TURNS(B_QUADS)) {                                                                                   \
    const int slot = turn * GROUP + ITEM, k = (base) + slot / B_PITCH;                                           \
    const int column = min(left + 4 * (slot % B_PITCH), pitch - 4);                                              \
    next_b[turn] = k < depth ? QUAD(weights, weights_at + (matrix * depth + k) * pitch + column) : (float4)0.0f; \
  }

GROUP_KERNEL void tiled_product(PRODUCT_PARAMETERS) {
  __local float4 a[2][STEP * A_PITCH], b[2][B_QUADS];
  TAKE_ROWS(TILE_ROWS);
  const int left = GROUP_X * TILE_COLUMNS, down = DOWN(ITEMS_ACROSS), across = ACROSS(ITEMS_ACROSS);

  /* Past the end, the last row is read again, so that the loop needs no guards. */
  int4 rows[TURNS(A_QUADS)];
  EACH(turn, TURNS(A_QUADS)) LOCATE(rows[turn], min(begin + (turn * GROUP + ITEM) / STEP_QUADS, end - 1))
  float4 next_a[TURNS(A_QUADS)], next_b[TURNS(B_QUADS)], sum[4 * ROW_QUADS][COLUMN_QUADS];
  FETCH(0)
  EACH_SUM sum[r][c] = ADDEND(ROW(r), COLUMN(c));

  for (int base = 0, side = 0; base < depth; base += STEP, side ^= 1) {
    EACH(turn, TURNS(A_QUADS)) if (HAS_TURN(turn, A_QUADS)) {
      __local float *to = (__local float *)(a[side] + 4 * (ITEM % STEP_QUADS) * A_PITCH);
      to += (turn * GROUP + ITEM) / STEP_QUADS;
      to[0] = next_a[turn].x;
      to[4 * A_PITCH] = next_a[turn].y;
      to[8 * A_PITCH] = next_a[turn].z;
      to[12 * A_PITCH] = next_a[turn].w;
    }
    EACH(turn, TURNS(B_QUADS)) if (HAS_TURN(turn, B_QUADS)) b[side][turn * GROUP + ITEM] = next_b[turn];
    MEET();
    FETCH(base + STEP)
    EACH(k, STEP) EACH(q, ROW_QUADS) {
      const float4 factors = a[side][k * A_PITCH + q * ITEMS_DOWN + down];
      EACH(c, COLUMN_QUADS) {
        const float4 terms = b[side][k * B_PITCH + c * ITEMS_ACROSS + across];
        sum[4 * q][c] += factors.x * terms;
        sum[4 * q + 1][c] += factors.y * terms;
        sum[4 * q + 2][c] += factors.z * terms;
        sum[4 * q + 3][c] += factors.w * terms;
      }
    }
  }

  EACH_SUM sum[r][c] += BIAS(COLUMN(c));
  if (activation == GELU) EACH_SUM sum[r][c] = gelu(sum[r][c]);
  if (activation == RELU) EACH_SUM sum[r][c] = AT_LEAST(sum[r][c], 0.0f);
  EACH_SUM FINISH(ROW(r), COLUMN(c), sum[r][c]);
}
