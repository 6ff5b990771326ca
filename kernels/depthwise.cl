/* Depthwise convolution of a dense channels-last image, with bias and activation. Weights are [taps][channels].
 * Lines of the result count on through the batch. A work-item makes `span` pixels of `lines` lines for `chunk`
 * channels, PIXELS neighbours at a time, so that each source pixel is loaded once for all that it touches. */
#define REACH ((PIXELS - 1) * STRIDE_X + (KERNEL_X - 1) * DILATION_X + 1)

/* Adds the lines of the kernel that lie inside the image. Columns for which INSIDE fails count as zeros. */
#define ACCUMULATE(INSIDE)                                                                                 \
  for (int y = first_y; y < stop_y; y++) {                                                                 \
    const int at = corner + y * line_step + channel;                                                       \
    floatv taps[KERNEL_X];                                                                                 \
    EACH(x, KERNEL_X) taps[x] = LOAD(weights + (weights_at + (y * KERNEL_X + x) * channels + channel));    \
    EACH(i, REACH) {                                                                                       \
      const floatv value = (INSIDE) ? LOAD(source + (at + i * channels)) : (floatv)0.0f;                   \
      EACH(p, PIXELS) EACH(x, KERNEL_X) if (p * STRIDE_X + x * DILATION_X == i) sum[p] += value * taps[x]; \
    }                                                                                                      \
  }

__kernel void depthwise(ORIGIN, int first, int stop, int lines, int span, int chunk, INPUT(source), int height,
                        int width, int channels, int out_height, int out_width, int kernel_y, int stride_y,
                        int dilation_y, int pad_y, int pad_x, INPUT(weights), TABLE(float, bias), int activation,
                        OUTPUT(out)) {
  const int chunks = channels / chunk, first_channel = ITEM_X % chunks * chunk;
  const int begin = ITEM_X / chunks * span, end = min(out_width, begin + span);
  const int line_step = dilation_y * width * channels;

  for (int line = first + GROUP_Y * lines; line < min(stop, first + (GROUP_Y + 1) * lines); line++) {
    const int image = line / out_height, top = (line - image * out_height) * stride_y - pad_y;
    const int first_y = top < 0 ? (dilation_y - 1 - top) / dilation_y : 0;
    const int stop_y = min(kernel_y, (height - top + dilation_y - 1) / dilation_y);
    for (int pixel = begin; pixel < end; pixel += PIXELS) {
      const int left = pixel * STRIDE_X - pad_x;
      const int corner = source_at + ((image * height + top) * width + left) * channels;
      __global float *result = out + (out_at + (line * out_width + pixel) * channels);
      floatv sum[PIXELS];
      if (left >= 0 && left + REACH <= width && pixel + PIXELS <= end) {
        for (int channel = first_channel; channel < first_channel + chunk; channel += LANES) {
#ifdef CPU
          /* In step with this block, fetch the next one's newest lines and its results, from start to end. */
          const int ahead = corner + REACH * channels + channel * PIXELS * STRIDE_X;
          for (int y = max(stop_y - stride_y, 0); y < stop_y; y++)
            EACH(i, PIXELS * STRIDE_X * LANES / CACHE_LINE) PREFETCH(source + (ahead + y * line_step + i * CACHE_LINE));
          EACH(i, PIXELS * LANES / CACHE_LINE) PREFETCH(result + (channels + channel) * PIXELS + i * CACHE_LINE);
#endif
          EACH(p, PIXELS) sum[p] = LOAD(bias + channel);
          ACCUMULATE(1)
          if (activation == GELU) EACH(p, PIXELS) sum[p] = gelu(sum[p]);
          if (activation == RELU) EACH(p, PIXELS) sum[p] = AT_LEAST(sum[p], 0.0f);
          EACH(p, PIXELS) STORE(sum[p], result + p * channels + channel);
        }
      } else {
        for (int channel = first_channel; channel < first_channel + chunk; channel += LANES) {
          EACH(p, PIXELS) sum[p] = LOAD(bias + channel);
          ACCUMULATE((uint)(left + i) < (uint)width)
          EACH(p, PIXELS) if (pixel + p < end) STORE(activate(sum[p], activation), result + p * channels + channel);
        }
      }
    }
  }
}
