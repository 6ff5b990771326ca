/* Copies strided [depth, columns] matrices into panels: [matrix][panel][depth][width], with zeros past the last column.
 * `starts` holds each matrix's offset. A work-item writes `chunk` consecutive floats of one row of a panel. */
__kernel void pack(ORIGIN, int items, int chunk, int depth, int columns, int width, int row_stride, int column_stride,
                   TABLE(int, starts), INPUT(source), OUTPUT(out)) {
  if (ITEM_X >= items) return;
  const int element = ITEM_X * chunk, panels = (columns + width - 1) / width;
  const int line = element / width, row = line % depth, panel = line / depth;
  const int column = panel % panels * width + element % width;
  const int at = source_at + starts[panel / panels] + row * row_stride;
  for (int i = 0; i < chunk; i++)
    out[out_at + element + i] = column + i < columns ? source[at + (column + i) * column_stride] : 0.0f;
}
