/* Writes one number, which the host changes for every run and reads back after it.
 * A driver whose launches silently do nothing leaves the old number. One work-item does it all. */
__kernel void canary(ORIGIN, int number, __global int *out) {
  if (ITEM_X == 0) *out = number;
}
