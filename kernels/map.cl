/* Any elementwise formula over strided views, which includes copies, transposes and broadcasts.
 *
 * `layout` has a row for each axis, innermost first: its size, then its stride in each of the VIEWS (the target first).
 * map.py writes PARAMETERS, OFFSETS and EVALUATE, which reads and writes element `i` of a run.
 * A work-item does `chunk` consecutive elements, in runs along the innermost axis that a CPU's compiler vectorises. */
__kernel void map(ORIGIN, int first, int stop, int chunk, int rank, TABLE(int, layout), PARAMETERS) {
  int element = first + ITEM_X * chunk;
  const int end = min(stop, element + chunk);
  while (element < end) {
    int at[VIEWS] = {OFFSETS};
    int rest = element;
    for (int axis = 0; axis < rank; axis++) {
      __global const int *row = layout + axis * (VIEWS + 1);
      const int outer = axis + 1 < rank ? rest / row[0] : 0, index = rest - outer * row[0];
#pragma unroll
      for (int view = 0; view < VIEWS; view++) at[view] += index * row[view + 1];
      rest = outer;
    }
    const int run = chunk == 1 ? 1 : min(end - element, layout[0] - element % layout[0]);
    for (int i = 0; i < run; i++) {
      EVALUATE
    }
    element += run;
  }
}
