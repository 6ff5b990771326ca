/* softmax(scale Q K' + biases) V, which never stores more than KEY_BLOCK scores of a query.
 *
 * Queries, keys, values and results are rows of DEPTH floats. `heads` has six offsets for each head: into those four,
 * then into the two biases. A bias is in panels of QUERIES queries (pack.cl), and `key_rows` says which of a panel's
 * rows each key takes, two numbers for each key.
 * A work-item does QUERIES queries of one head. They lie across the vector lanes, so keys and values are only ever
 * broadcast, and the softmax needs no sums across lanes. */
#define QUERIES (VECTORS * LANES)
#define KEY_STEP 4
#define DEPTH_STEP (DEPTH % 4 ? 1 : 4)
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

/* e to the x for x <= 0, within 2e-7, and exactly 0 below -88. */
floatv decay(floatv x) {
  floatv power = x * 1.44269504f;
  power = AT_LEAST(power, -127.0f);
  /* Adding 1.5 * 2^23 rounds to a whole number and leaves it, plus the exponent's bias, in the low bits. */
  const floatv shifted = power + 12583039.0f, part = power - (shifted - 12583039.0f);
  floatv result = part * 0.00132647174f + 0.00967152356f;
  result = result * part + 0.0555073387f;
  result = result * part + 0.240222419f;
  result = result * part + 0.693146977f;
  result = result * part + 1.0f;
  return result * AS_FLOATV(AS_INTV(shifted) << 23);
}

__kernel void attention(ORIGIN, int first, int stop, int query_count, int key_count, float scale, TABLE(int, heads),
                        INPUT(queries), int query_stride, INPUT(keys), int key_stride, INPUT(values), int value_stride,
                        OUTPUT(out), int out_stride, int biases, TABLE(int, key_rows),
                        INPUT(bias0), int bias0_panel, INPUT(bias1), int bias1_panel) {
  const int blocks = (query_count + QUERIES - 1) / QUERIES, head = first + ITEM_X / blocks, block = ITEM_X % blocks;
  if (head >= stop) return;
  __global const int *at = heads + head * 6;
  __global const float *head_keys = keys + (keys_at + at[1]), *head_values = values + (values_at + at[2]);
  const int term0 = bias0_at + at[4] + block * bias0_panel, term1 = bias1_at + at[5] + block * bias1_panel;
  const int query = block * QUERIES, own = min(QUERIES, query_count - query);

  float across[DEPTH][QUERIES];
  for (int q = 0; q < QUERIES; q++) {
    __global const float *row = queries + (queries_at + at[0] + (query + min(q, own - 1)) * query_stride);
    EACH(d, DEPTH) across[d][q] = row[d];
  }
  floatv result[DEPTH][VECTORS], scores[KEY_BLOCK][VECTORS], peak[VECTORS], total[VECTORS];
  EACH(v, VECTORS) {
    peak[v] = -FLT_MAX;
    total[v] = 0.0f;
    for (int d = 0; d < DEPTH; d++) result[d][v] = 0.0f;
  }

  for (int base = 0; base < key_count; base += KEY_BLOCK) {
    const int count = min(KEY_BLOCK, key_count - base);
    floatv rescale[VECTORS];
    EACH(v, VECTORS) rescale[v] = peak[v];

    for (int j = 0; j < count; j += KEY_STEP) {
      /* Past the end, the last key is scored again, which leaves the peak as it is. */
      int key[KEY_STEP];
      __global const float *row[KEY_STEP];
      floatv sum[KEY_STEP][VECTORS];
      EACH(k, KEY_STEP) {
        key[k] = base + min(j + k, count - 1);
        row[k] = head_keys + key[k] * key_stride;
        EACH(v, VECTORS) sum[k][v] = 0.0f;
      }
#pragma unroll 8
      for (int d = 0; d < DEPTH; d++)
        EACH(k, KEY_STEP) EACH(v, VECTORS) sum[k][v] += row[k][d] * LOAD(across[d] + v * LANES);
      EACH(k, KEY_STEP) EACH(v, VECTORS) {
        floatv score = sum[k][v] * scale;
        if (biases > 0) score += LOAD(bias0 + (term0 + key_rows[2 * key[k]] * QUERIES + v * LANES));
        if (biases > 1) score += LOAD(bias1 + (term1 + key_rows[2 * key[k] + 1] * QUERIES + v * LANES));
        scores[j + k][v] = score;
        peak[v] = AT_LEAST(peak[v], score);
      }
    }

    EACH(v, VECTORS) {
      rescale[v] = decay(rescale[v] - peak[v]);
      total[v] *= rescale[v];
    }
    for (int j = 0; j < count; j++)
      EACH(v, VECTORS) {
        scores[j][v] = decay(scores[j][v] - peak[v]);
        total[v] += scores[j][v];
      }

    for (int d = 0; d < DEPTH; d += DEPTH_STEP) {
      floatv sum[DEPTH_STEP][VECTORS];
      EACH(k, DEPTH_STEP) EACH(v, VECTORS) sum[k][v] = result[d + k][v] * rescale[v];
      __global const float *column = head_values + base * value_stride + d;
#pragma unroll 2
      for (int j = 0; j < count; j++)
        EACH(k, DEPTH_STEP) EACH(v, VECTORS) sum[k][v] += column[j * value_stride + k] * scores[j][v];
      EACH(k, DEPTH_STEP) EACH(v, VECTORS) result[d + k][v] = sum[k][v];
    }
  }

  EACH(v, VECTORS) {
    const floatv share = 1.0f / total[v];
    for (int d = 0; d < DEPTH; d++) STORE(result[d][v] * share, across[d] + v * LANES);
  }
  for (int q = 0; q < own; q++) {
    __global float *row = out + (out_at + at[3] + (query + q) * out_stride);
    EACH(d, DEPTH) row[d] = across[d][q];
  }
}
