/* Depthwise convolution as in ../depthwise.cl, of channels that are whole quads.
 * A work-item makes one quad of channels for PIXELS neighbours in a line. Nothing loops, so all its loads are in flight
 * at once. Neighbouring work-items take neighbouring quads, then LINES lines, which share their source in the cache. */
#define REACH ((PIXELS - 1) * STRIDE_X + (KERNEL_X - 1) * DILATION_X + 1)

__kernel void quad_depthwise(ORIGIN, int first, int stop, INPUT(source), int height, int width, int channels,
                             int out_height, int out_width, int stride_y, int dilation_y, int pad_y, int pad_x,
                             INPUT(weights), TABLE(float, bias), int activation, OUTPUT(out)) {
  const int quads = channels / 4, run = ITEM_X / quads, channel = 4 * (ITEM_X - run * quads);
  const int pixel = run / LINES * PIXELS, line = first + GROUP_Y * LINES + run % LINES;
  if (pixel >= out_width || line >= stop) return;
  const int image = line / out_height, top = (line - image * out_height) * stride_y - pad_y;
  const int left = pixel * STRIDE_X - pad_x;

  float4 sum[PIXELS];
  EACH(p, PIXELS) sum[p] = QUAD(bias, channel);
  EACH(y, KERNEL_Y) {
    const int source_line = top + y * dilation_y;
    const int at = source_at + ((image * height + source_line) * width + left) * channels + channel;
    float4 values[REACH];
    EACH(i, REACH) {
      const int inside = ((uint)source_line < (uint)height) & ((uint)(left + i) < (uint)width);
      values[i] = inside ? QUAD(source, at + i * channels) : (float4)0.0f;
    }
    EACH(x, KERNEL_X) {
      const float4 tap = QUAD(weights, weights_at + (y * KERNEL_X + x) * channels + channel);
      EACH(p, PIXELS) sum[p] += values[p * STRIDE_X + x * DILATION_X] * tap;
    }
  }
  EACH(p, PIXELS) if (pixel + p < out_width)
    SET_QUAD(out, out_at + (line * out_width + pixel + p) * channels + channel, activate(sum[p], activation));
}
