/* What the GPU kernels share. They work in quads: four floats, which are one load only if they are known to be aligned.
 * OpenCL C reserves the name `quad` itself. GROUP is the number of work-items in a group. */
#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define ITEM ((int)get_local_id(0))
#define MEET() barrier(CLK_LOCAL_MEM_FENCE)

#define QUAD(tensor, index) (*(__global const float4 *)(tensor + (index)))
#define SET_QUAD(tensor, index, value) (*(__global float4 *)(tensor + (index)) = (value))

/* A group goes over `count` things in this many turns, of which the last may leave some work-items out. */
#define TURNS(count) (((count) + GROUP - 1) / GROUP)
#define HAS_TURN(turn, count) (((turn) + 1) * GROUP <= (count) || (turn) * GROUP + ITEM < (count))

/* This work-item's place in a grid that is `width` across. Every four make a square, so that each quad they read along
 * either side is shared by two, which NVIDIA's local memory serves twice as fast. */
#define ACROSS(width) (ITEM / 4 % ((width) / 2) * 2 + ITEM % 2)
#define DOWN(width) (ITEM / 4 / ((width) / 2) * 2 + ITEM / 2 % 2)

/* e to the x. GPUs have an instruction for powers of two. */
#define EXP(x) exp2((x) * 1.44269504f)

