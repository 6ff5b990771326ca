/* Layer normalisation of rows of `width` floats, with scale, bias and activation, into a dense tensor.
 * A listed start of -1 is a row of zeros going in, and -2 a row of zeros coming out.
 * A work-item does `block` whole rows. The variance is taken around the mean, which survives a large offset. */

float lane_sum(floatv x) {
  float lanes[LANES];
  STORE(x, lanes);
#pragma unroll
  for (int width = LANES / 2; width; width /= 2) EACH(i, width) lanes[i] += lanes[i + width];
  return lanes[0];
}

__kernel void normalize_rows(ORIGIN, int first, int stop, int block, int width, ROW_SOURCE, float epsilon,
                             TABLE(float, scale), TABLE(float, bias), int activation, OUTPUT(out)) {
  const int begin = first + ITEM_X * block, end = min(stop, begin + block);
  const float share = 1.0f / width;
  for (int row = begin; row < end; row++) {
    const int start = ROW_START(row);
    __global float *result = out + (out_at + row * width);
    if (listed && start < 0) {
      for (int i = 0; i < width; i += LANES)
        STORE(start == -1 ? activate(LOAD(bias + i), activation) : (floatv)0.0f, result + i);
      continue;
    }
    __global const float *x = source + (source_at + start);
    floatv sum = 0.0f, squares = 0.0f;
    for (int i = 0; i < width; i += LANES) sum += LOAD(x + i);
    const float mean = lane_sum(sum) * share;
    for (int i = 0; i < width; i += LANES) {
      const floatv centred = LOAD(x + i) - mean;
      squares += centred * centred;
    }
    const float factor = 1.0f / sqrt(lane_sum(squares) * share + epsilon);
    for (int i = 0; i < width; i += LANES)
      STORE(activate((LOAD(x + i) - mean) * factor * LOAD(scale + i) + LOAD(bias + i), activation), result + i);
  }
}
