/* Reduces `width` elements, `stride` apart, to one. A work-item makes one result.
 *
 * `layout` has a size and a stride for each axis of the result, innermost first. reduce.py writes TYPE and RESULT, and
 * either COMBINE and FINISH, or BETTER (whether b beats a) for the position of the first best element. */
__kernel void reduce(ORIGIN, int first, int stop, int width, int stride, int rank, TABLE(int, layout),
                     __global const TYPE *restrict source, int source_at, __global RESULT *restrict out, int out_at) {
  const int row = first + ITEM_X;
  if (row >= stop) return;
  int at = source_at;
  for (int axis = 0, rest = row; axis < rank; rest /= layout[2 * axis++])
    at += rest % layout[2 * axis] * layout[2 * axis + 1];
#ifdef BETTER
  TYPE a = source[at];
  int best = 0;
  for (int i = 1; i < width; i++) {
    const TYPE b = source[at + i * stride];
    if (BETTER) {
      a = b;
      best = i;
    }
  }
  out[out_at + row] = best;
#else
  /* Two levels, so that the rounding error of a long sum stays small. */
  TYPE total = 0;
  for (int block = 0; block < width; block += 256) {
    TYPE a = source[at + block * stride], b;
    for (int i = block + 1; i < min(width, block + 256); i++) {
      b = source[at + i * stride];
      a = COMBINE;
    }
    b = total;
    total = block ? (COMBINE) : a;
  }
  out[out_at + row] = FINISH;
#endif
}
