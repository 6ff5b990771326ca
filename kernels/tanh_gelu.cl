/* Goes between common.cl and a layer's kernel, and turns its GELU into the form that is defined with tanh.
 * The method is that of common.cl, with a polynomial for the other tail. The error is below 4e-7. */
floatv tanh_gelu(floatv x) {
  floatv size = AS_FLOATV(AS_INTV(x) & 0x7fffffff);
  size = size < (floatv)5.5f ? size : (floatv)5.5f;
  floatv tail = size * -3.45984498e-06f + 4.48723284e-05f;
  tail = tail * size - 0.000196425115f;
  tail = tail * size + 0.000157844172f;
  tail = tail * size + 0.00152071849f;
  tail = tail * size - 0.000644277643f;
  tail = tail * size - 0.0318909963f;
  tail = tail * size - 0.0914649544f;
  tail = tail * size + 0.917004248f;
  tail *= tail;
  tail *= tail;
  tail *= tail;
  return AT_LEAST(x, 0.0f) - size * tail;
}

#define gelu tanh_gelu
#define activate(x, activation) tanh_gelu(x)

