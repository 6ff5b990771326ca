/* A product (operands.cl) on TF32 tensor cores (ptx.cl). B is rounded and in chunks: [depth / 16][pitch][16].
 *
 * A group makes TILE_ROWS x TILE_COLUMNS results. Its operands stream through STAGES buffers of CHUNKS chunks each.
 * A warp makes BLOCKS_DOWN x BLOCKS_ACROSS blocks of 16 x 16. The order of a sum is free, so a work-item takes its four
 * terms of a chunk as one quad; and B's columns are shuffled so that its four results of a row are one quad too. */
#define WARPS_ACROSS (TILE_COLUMNS / 16 / BLOCKS_ACROSS)
#define A_QUADS (4 * TILE_ROWS)
#define B_QUADS (4 * TILE_COLUMNS)
#define STEP (16 * CHUNKS)
#define EACH_BLOCK EACH(r, BLOCKS_DOWN) EACH(c, BLOCKS_ACROSS)
#define ROW(r) (begin + top + 16 * (r) + TEAM)
#define COLUMN(c) (left + side + 16 * (c) + 4 * PLACE)

#define FETCH(stage, base)                                                                       \
  if ((base) < depth) {                                                                          \
    int4 tap[CHUNKS];                                                                            \
    EACH(chunk, CHUNKS) tap[chunk] = TAP((base) + 16 * chunk + 4 * PLACE);                       \
    EACH(turn, TURNS(B_QUADS)) if (HAS_TURN(turn, B_QUADS)) EACH(chunk, CHUNKS) {                \
      const int slot = turn * GROUP + ITEM, stored = left + slot / 4 < pitch;                    \
      const int index = matrix_at + ((base) + 16 * chunk) * pitch + 16 * left + 4 * slot;        \
      start_copy(b[stage][chunk] + slot, weights + (stored ? index : 0), stored);                \
    }                                                                                            \
    EACH(turn, TURNS(A_QUADS)) if (HAS_TURN(turn, A_QUADS)) EACH(chunk, CHUNKS) {                \
      const int stored = IS_STORED(rows[turn], tap[chunk]), index = rows[turn].x + tap[chunk].x; \
      start_copy(a[stage][chunk] + turn * GROUP + ITEM, source + (stored ? index : 0), stored);  \
    }                                                                                            \
  }                                                                                              \
  END_BATCH();

GROUP_KERNEL void tensor_product(PRODUCT_PARAMETERS) {
  __local float4 a[STAGES][CHUNKS][A_QUADS], b[STAGES][CHUNKS][B_QUADS];
  TAKE_ROWS(TILE_ROWS);
  const int left = GROUP_X * TILE_COLUMNS;
  const int top = WARP / WARPS_ACROSS * 16 * BLOCKS_DOWN, side = WARP % WARPS_ACROSS * 16 * BLOCKS_ACROSS;
  const int matrix_at = weights_at + matrix * ((depth + DEPTH_UNIT - 1) / DEPTH_UNIT * DEPTH_UNIT) * pitch;

  /* Past the end, the last row is read again, so that the loop needs no guards. */
  int4 rows[TURNS(A_QUADS)];
  EACH(turn, TURNS(A_QUADS)) LOCATE(rows[turn], min(begin + (turn * GROUP + ITEM) / 4, end - 1))
  EACH(stage, STAGES - 1) { FETCH(stage, stage * STEP) }

  float4 sum[BLOCKS_DOWN][BLOCKS_ACROSS][2];
  EACH_BLOCK {
    const float4 upper = BIAS(COLUMN(c)) + ADDEND(ROW(r), COLUMN(c));
    const float4 lower = BIAS(COLUMN(c)) + ADDEND(ROW(r) + 8, COLUMN(c));
    sum[r][c][0] = (float4)(upper.lo, lower.lo);
    sum[r][c][1] = (float4)(upper.hi, lower.hi);
  }

  for (int base = 0, now = 0, spare = STAGES - 1; base < depth; base += STEP) {
    AWAIT_ALL_BUT(STAGES - 2);
    MEET();
    FETCH(spare, base + (STAGES - 1) * STEP)
    EACH(chunk, CHUNKS) {
      float4 terms[BLOCKS_ACROSS][2];
      EACH(c, BLOCKS_ACROSS) EACH(h, 2) terms[c][h] = b[now][chunk][4 * (side + 16 * c + 8 * h) + ITEM % 32];
      EACH(r, BLOCKS_DOWN) {
        __local const float4 *from = a[now][chunk] + 4 * (top + 16 * r) + ITEM % 32;
        const float4 upper = from[0], lower = from[32];
        const float4 early = (float4)(to_tf32(upper.x), to_tf32(lower.x), to_tf32(upper.y), to_tf32(lower.y));
        const float4 late = (float4)(to_tf32(upper.z), to_tf32(lower.z), to_tf32(upper.w), to_tf32(lower.w));
        EACH(c, BLOCKS_ACROSS) EACH(h, 2) sum[r][c][h] = multiply_add(early, terms[c][h].lo, sum[r][c][h]);
        EACH(c, BLOCKS_ACROSS) EACH(h, 2) sum[r][c][h] = multiply_add(late, terms[c][h].hi, sum[r][c][h]);
      }
    }
    spare = now;
    now = now + 1 < STAGES ? now + 1 : 0;
  }

  if (activation == GELU) EACH_BLOCK EACH(h, 2) sum[r][c][h] = gelu(sum[r][c][h]);
  if (activation == RELU) EACH_BLOCK EACH(h, 2) sum[r][c][h] = AT_LEAST(sum[r][c][h], 0.0f);
  EACH_BLOCK {
    FINISH(ROW(r), COLUMN(c), (float4)(sum[r][c][0].lo, sum[r][c][1].lo));
    FINISH(ROW(r) + 8, COLUMN(c), (float4)(sum[r][c][0].hi, sum[r][c][1].hi));
  }
}
