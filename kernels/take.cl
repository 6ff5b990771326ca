/* Copies listed rows of `width` floats into a dense tensor; a padding row becomes zeros.
 * A work-item copies `chunk` consecutive vectors of the result. */
__kernel void take(ORIGIN, int first, int stop, int chunk, int width, ROW_SOURCE, OUTPUT(out)) {
  int element = first * width + ITEM_X * chunk * LANES;
  const int end = min(stop * width, element + chunk * LANES);
  while (element < end) {
    const int row = element / width, start = ROW_START(row), row_end = min(end, (row + 1) * width);
    const int shift = source_at + start - row * width;
    for (; element < row_end; element += LANES)
      STORE(listed && start < 0 ? (floatv)0.0f : LOAD(source + (shift + element)), out + (out_at + element));
  }
}
