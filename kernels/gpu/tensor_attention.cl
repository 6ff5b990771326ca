/* Attention (heads.cl) on TF32 tensor cores (ptx.cl), with each block of KEYS keys and values in local memory.
 *
 * A warp does 16 queries, and a team two neighbours among them. The order of a sum is free, so terms are taken as they
 * lie: a work-item has 8 neighbours of each 32 of the depth, and the scores it gets are the weights it needs. */
#define OCTETS (KEYS / 8)
#define SPANS (DEPTH / 32)
#define PAIR(tensor, index) (*(__global const float2 *)(tensor + (index)))
#define ADD_BIAS(number)                                                                       \
  EACH(j, OCTETS) {                                                                            \
    scores[j].even += PAIR(bias##number, BIAS_ROW(number, base + 8 * j + 2 * PLACE) + own);    \
    scores[j].odd += PAIR(bias##number, BIAS_ROW(number, base + 8 * j + 2 * PLACE + 1) + own); \
  }

float4 quad_to_tf32(float4 x) { return (float4)(to_tf32(x.x), to_tf32(x.y), to_tf32(x.z), to_tf32(x.w)); }

GROUP_KERNEL void tensor_attention(ATTENTION_PARAMETERS) {
  __local float4 key_block[KEYS][PITCH], value_block[KEYS][PITCH];
  ENTER_HEAD()
  const int own = 16 * WARP + 2 * TEAM, query = GROUP_X * QUERIES + own;

  float4 asked[SPANS][4], result[SPANS][4];
  EACH(s, SPANS) EACH(h, 2) {
    const float4 upper = quad_to_tf32(QUERY_QUAD(query, 8 * s + 2 * PLACE + h) * scale);
    const float4 lower = quad_to_tf32(QUERY_QUAD(query + 1, 8 * s + 2 * PLACE + h) * scale);
    asked[s][2 * h] = (float4)(upper.x, lower.x, upper.y, lower.y);
    asked[s][2 * h + 1] = (float4)(upper.z, lower.z, upper.w, lower.w);
    result[s][2 * h] = result[s][2 * h + 1] = 0.0f;
  }
  float2 peak = -FLT_MAX, total = 0.0f;

  for (int base = 0; base < key_count; base += KEYS) {
    float4 next_keys[TURNS(BLOCK_QUADS)], next_values[TURNS(BLOCK_QUADS)], scores[OCTETS];
    EACH_TURN {
      next_keys[turn] = KEY_QUAD(base + TURN_KEY, TURN_QUAD);
      next_values[turn] = VALUE_QUAD(base + TURN_KEY, TURN_QUAD);
    }
    EACH(j, OCTETS) scores[j] = 0.0f;
    if (biases > 0) ADD_BIAS(0)
    if (biases > 1) ADD_BIAS(1)
    MEET();
    EACH_TURN {
      key_block[TURN_KEY][TURN_QUAD] = quad_to_tf32(next_keys[turn]);
      value_block[TURN_KEY][TURN_QUAD] = quad_to_tf32(next_values[turn]);
    }
    MEET();

    EACH(s, SPANS) EACH(h, 2) EACH(j, OCTETS) {
      const float4 key = key_block[8 * j + TEAM][8 * s + 2 * PLACE + h];
      scores[j] = multiply_add(asked[s][2 * h], key.lo, scores[j]);
      scores[j] = multiply_add(asked[s][2 * h + 1], key.hi, scores[j]);
    }

    float2 highest = peak;
    EACH(j, OCTETS) highest = fmax(highest, fmax(scores[j].even, scores[j].odd));
    EACH(i, 2) highest = fmax(highest, (float2)(swap(highest.x, 1 << i), swap(highest.y, 1 << i)));
    const float2 rescale = EXP(peak - highest);
    peak = highest;
    total *= rescale;
    EACH(s, SPANS) EACH(i, 4) result[s][i] *= rescale.xxyy;

    EACH(j, OCTETS) {
      const int key = 8 * j + 2 * PLACE;
      float4 weights = quad_to_tf32(EXP(scores[j].xzyw - peak.xyxy));
      if (base + key >= key_count) weights.lo = 0.0f;
      if (base + key + 1 >= key_count) weights.hi = 0.0f;
      total += weights.lo + weights.hi;
      EACH(s, SPANS) {
        const float4 even = value_block[key][8 * s + TEAM], odd = value_block[key + 1][8 * s + TEAM];
        result[s][0] = multiply_add(weights, (float2)(even.x, odd.x), result[s][0]);
        result[s][1] = multiply_add(weights, (float2)(even.y, odd.y), result[s][1]);
        result[s][2] = multiply_add(weights, (float2)(even.z, odd.z), result[s][2]);
        result[s][3] = multiply_add(weights, (float2)(even.w, odd.w), result[s][3]);
      }
    }
  }

  EACH(i, 2) total += (float2)(swap(total.x, 1 << i), swap(total.y, 1 << i));
  const float2 inverse = 1.0f / total;
  EACH(s, SPANS) {
    const int part = 8 * s + 2 * PLACE;
#define GATHER(lane) (float4)(result[s][0].lane, result[s][1].lane, result[s][2].lane, result[s][3].lane)
    FINISH(query, part, GATHER(x) * inverse.x);
    FINISH(query, part + 1, GATHER(y) * inverse.x);
    FINISH(query + 1, part, GATHER(z) * inverse.y);
    FINISH(query + 1, part + 1, GATHER(w) * inverse.y);
  }
}
