/* A product (operands.cl) with too few rows to fill a GPU, so the depth is shared out as well. B is [depth][pitch].
 *
 * A group makes TILE_ROWS x TILE_COLUMNS results. A work-item sums every SLICES-th term for one quad of columns, and
 * the slices are then added up through local memory in two rounds. */
#define TILE_QUADS (TILE_COLUMNS / 4)
#define SLICES (GROUP / TILE_QUADS)
#define RESULTS (TILE_ROWS * TILE_QUADS)
#define HELPERS (GROUP / RESULTS)

GROUP_KERNEL void short_product(PRODUCT_PARAMETERS) {
  __local float4 slices[SLICES * RESULTS], gathered[GROUP];
  TAKE_ROWS(TILE_ROWS);
  const int column = GROUP_X * TILE_COLUMNS + 4 * (ITEM % TILE_QUADS), slice = ITEM / TILE_QUADS;
  const int weight = weights_at + matrix * depth * pitch + min(column, pitch - 4);

  int4 rows[TILE_ROWS];
  float4 sum[TILE_ROWS];
  EACH(r, TILE_ROWS) {
    LOCATE(rows[r], min(begin + r, end - 1))
    sum[r] = 0.0f;
  }
#pragma unroll 4
  for (int k = slice; k < depth; k += SLICES) {
    const float4 terms = QUAD(weights, weight + k * pitch);
    EACH(r, TILE_ROWS) sum[r] += SOURCE_FLOAT(rows[r], k) * terms;
  }
  EACH(r, TILE_ROWS) slices[slice * RESULTS + r * TILE_QUADS + ITEM % TILE_QUADS] = sum[r];
  MEET();

  float4 total = 0.0f;
  EACH(i, SLICES / HELPERS) total += slices[i * GROUP + ITEM];
  gathered[ITEM] = total;
  MEET();

  if (ITEM < RESULTS) {
    const int row = begin + slice;
    total = BIAS(column) + ADDEND(row, column);
    EACH(i, HELPERS) total += gathered[i * RESULTS + ITEM];
    FINISH(row, column, activate(total, activation));
  }
}
