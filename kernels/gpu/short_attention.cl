/* Attention (heads.cl) without biases, for too few queries to fill a GPU, so the keys are shared out instead.
 *
 * A group does one query. A work-item takes the softmax over every GROUP-th key, and these are merged in pairs. */
#define EACH_QUAD EACH(d, DEPTH_QUADS)

GROUP_KERNEL void short_attention(ATTENTION_PARAMETERS) {
  __local float4 results[DEPTH_QUADS][GROUP];
  __local float peaks[GROUP], totals[GROUP];
  ENTER_HEAD()

  float4 query[DEPTH_QUADS], result[DEPTH_QUADS];
  float peak = -FLT_MAX, total = 0.0f;
  EACH_QUAD {
    query[d] = QUERY_QUAD(GROUP_X, d) * scale;
    result[d] = 0.0f;
  }
#pragma unroll 2
  for (int key = ITEM; key < key_count; key += GROUP) {
    float4 terms = 0.0f;
    EACH_QUAD terms += query[d] * KEY_QUAD(key, d);
    const float score = (terms.x + terms.y) + (terms.z + terms.w), highest = fmax(peak, score);
    const float rescale = EXP(peak - highest), weight = EXP(score - highest);
    EACH_QUAD result[d] = result[d] * rescale + weight * VALUE_QUAD(key, d);
    total = total * rescale + weight;
    peak = highest;
  }

  for (int pairs = GROUP / 2; pairs > 0; pairs /= 2) {
    if (ITEM >= pairs && ITEM < 2 * pairs) {
      EACH_QUAD results[d][ITEM] = result[d];
      peaks[ITEM] = peak;
      totals[ITEM] = total;
    }
    MEET();
    if (ITEM < pairs) {
      const int other = ITEM + pairs;
      const float highest = fmax(peak, peaks[other]);
      const float rescale = EXP(peak - highest), weight = EXP(peaks[other] - highest);
      EACH_QUAD result[d] = result[d] * rescale + weight * results[d][other];
      total = total * rescale + weight * totals[other];
      peak = highest;
    }
  }
  const float inverse = 1.0f / total;
  if (ITEM == 0) EACH_QUAD FINISH(GROUP_X, d, result[d] * inverse);
}
