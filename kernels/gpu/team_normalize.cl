/* Layer normalisation as in ../normalize_rows.cl, of rows that are whole quads.
 * A team of TEAM_SIZE neighbouring work-items does a row, a quad each in turn, and adds up in local memory. */
#define EACH_QUAD _Pragma("unroll 4") for (int i = 4 * (ITEM % TEAM_SIZE); i < width; i += 4 * TEAM_SIZE)

float lane_sum(float4 x) { return (x.x + x.z) + (x.y + x.w); }

float team_sum(float4 own, __local float4 *parts) {
  ((__local float *)parts)[ITEM] = lane_sum(own);
  MEET();
  float4 sum = 0.0f;
  EACH(i, TEAM_SIZE / 4) sum += parts[ITEM / TEAM_SIZE * (TEAM_SIZE / 4) + i];
  return lane_sum(sum);
}

GROUP_KERNEL void team_normalize(ORIGIN, int first, int stop, int width, ROW_SOURCE, float epsilon, TABLE(float, scale),
                                 TABLE(float, bias), int activation, OUTPUT(out)) {
  __local float4 sums[GROUP / 4], square_sums[GROUP / 4];
  const int row = first + ITEM_X / TEAM_SIZE, start = ROW_START(min(row, stop - 1)), at = source_at + start;
  const int stored = !listed || start >= 0;
  const float share = 1.0f / width;

  float4 sum = 0.0f, squares = 0.0f;
  if (stored) EACH_QUAD sum += QUAD(source, at + i);
  const float mean = team_sum(sum, sums) * share;
  if (stored) EACH_QUAD {
      const float4 centred = QUAD(source, at + i) - mean;
      squares += centred * centred;
    }
  const float factor = rsqrt(team_sum(squares, square_sums) * share + epsilon);

  if (row < stop) EACH_QUAD {
      const float4 normal = stored ? (QUAD(source, at + i) - mean) * factor : (float4)0.0f;
      const float4 result = activate(normal * QUAD(scale, i) + QUAD(bias, i), activation);
      SET_QUAD(out, out_at + row * width + i, stored || start == -1 ? result : (float4)0.0f);
    }
}
