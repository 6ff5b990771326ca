/* The NVIDIA instructions that the tensor-core kernels use, for compute capability 8.0 and later.
 *
 * A warp is 32 work-items that execute these together. Within it, a work-item is at PLACE 0 to 3 of a TEAM 0 to 7. */
#define WARP (ITEM / 32)
#define TEAM (ITEM % 32 / 4)
#define PLACE (ITEM % 4)

/* Tensor cores read 10 bits of a mantissa and ignore the rest, which without this would shrink every value. */
float to_tf32(float x) {
  uint rounded;
  __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(x));
  return as_float(rounded);
}

/* c + a b for a of 16 x 8 and b of 8 x 8. By (row, column), with t for TEAM and p for PLACE, a work-item holds
 *   a: (t, p), (t + 8, p), (t, p + 4), (t + 8, p + 4)
 *   b: (p, t), (p + 4, t)
 *   c: (t, 2p), (t, 2p + 1), (t + 8, 2p), (t + 8, 2p + 1) */
float4 multiply_add(float4 a, float2 b, float4 c) {
  float x = c.x, y = c.y, z = c.z, w = c.w;
  __asm__ volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
      : "r"(as_uint(a.x)), "r"(as_uint(a.y)), "r"(as_uint(a.z)), "r"(as_uint(a.w)),
        "r"(as_uint(b.x)), "r"(as_uint(b.y)));
  return (float4)(x, y, z, w);
}

/* The x of the work-item whose number differs from this one's by `bit`. */
float swap(float x, int bit) {
  float other;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(x), "r"(bit));
  return other;
}

/* Starts to copy a quad, or if it is not `stored` to write zeros without reading.
 * It goes through the first-level cache, where the other half of its line and other groups find it. */
void start_copy(__local float4 *to, __global const float *from, int stored) {
  __asm__ volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 16, %2;"
                   :
                   : "r"((uint)(size_t)to), "l"((ulong)from), "r"(stored ? 16 : 0)
                   : "memory");
}

/* Makes a batch of the copies started since the last one. */
#define END_BATCH() __asm__ volatile("cp.async.commit_group;" : : : "memory")
/* Waits for all of this work-item's batches but the latest `count`. */
#define AWAIT_ALL_BUT(count) __asm__ volatile("cp.async.wait_group %0;" : : "n"(count) : "memory")

