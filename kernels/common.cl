/* The start of every program: tile origins, vectors of LANES floats, and the activations.
 * It keeps to OpenCL C 1.1's embedded profile: no long, double, static, mad or INFINITY. */

/* A launch may be one tile of a grid, so kernels ask these and never get_global_id. Origins count groups. */
#define ORIGIN int origin_x, int origin_y, int origin_z
#define GROUP_X (origin_x + (int)get_group_id(0))
#define GROUP_Y (origin_y + (int)get_group_id(1))
#define GROUP_Z (origin_z + (int)get_group_id(2))
#define ITEM_X (GROUP_X * (int)get_local_size(0) + (int)get_local_id(0))

/* A tensor is a buffer and an offset. For a band the offset may be negative, so add it to the index, not the pointer. */
#define INPUT(name) __global const float *restrict name, int name##_at
#define OUTPUT(name) __global float *restrict name, int name##_at
#define TABLE(type, name) __global const type *restrict name

/* Rows that are either evenly spaced or listed. A listed start below zero marks padding. */
#define ROW_SOURCE INPUT(source), int listed, int row_stride, TABLE(int, starts)
#define ROW_START(row) (listed ? starts[row] : (row) * row_stride)

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

/* OpenCL's own prefetch does nothing on PoCL. */
#if defined(CPU) && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(pointer) __builtin_prefetch((const void *)(size_t)(pointer))
#else
#define PREFETCH(pointer)
#endif
#define CACHE_LINE 16 /* floats */
#define CACHE_LINES(floats) (((floats) + CACHE_LINE - 1) / CACHE_LINE)

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#ifndef LANES
#define LANES 1
#endif
#if LANES == 1
typedef float floatv;
#define LOAD(pointer) (*(pointer))
#define STORE(value, pointer) (*(pointer) = (value))
#define AS_INTV as_int
#define AS_FLOATV as_float
#else
typedef JOIN(float, LANES) floatv;
#define LOAD(pointer) JOIN(vload, LANES)(0, pointer)
#define STORE(value, pointer) JOIN(vstore, LANES)(value, 0, pointer)
#define AS_INTV JOIN(as_int, LANES)
#define AS_FLOATV JOIN(as_float, LANES)
#endif

/* Unlike fmax, one instruction on a CPU, and a NaN in x is kept so that it can be noticed. */
#define AT_LEAST(x, low) ((x) < (floatv)(low) ? (floatv)(low) : (x))

/* x Phi(x) = max(x, 0) - |x| Phi(-|x|), with the eighth root of the tail as a minimax polynomial.
 * The error is below 3e-7, and there is neither a division nor an exp. */
floatv gelu(floatv x) {
  floatv size = AS_FLOATV(AS_INTV(x) & 0x7fffffff);
  size = size < (floatv)6.0f ? size : (floatv)6.0f;
  floatv tail = size * 3.48579361e-06f - 3.88051328e-05f;
  tail = tail * size - 2.45132812e-05f;
  tail = tail * size + 0.00159197995f;
  tail = tail * size - 0.000741611723f;
  tail = tail * size - 0.0319012921f;
  tail = tail * size - 0.091461305f;
  tail = tail * size + 0.917004116f;
  tail *= tail;
  tail *= tail;
  tail *= tail;
  return AT_LEAST(x, 0.0f) - size * tail;
}

#define RELU 1
#define GELU 2

floatv activate(floatv x, int activation) {
  if (activation == GELU) return gelu(x);
  if (activation == RELU) return AT_LEAST(x, 0.0f);
  return x;
}

