// Short uses of tensor maps, clusters and cooperative launches, right and wrong. The program's
// argument names the one to run. It fails if a result is not what an H100 gives.

#include <cooperative_groups.h>
#include <cuda.h>

#include <cstdlib>
#include <cuda/barrier>
#include <map>
#include <string>

namespace cg = cooperative_groups;
namespace bulk = cuda::device::experimental;

constexpr int kRows = 6;
constexpr int kColumns = 40;
constexpr int kBox = 16;
constexpr int kThreads = 64;

/// Adds to each element of a box the one at the far end of the box.
__global__ void mirror_box(const __grid_constant__ CUtensorMap map, bool has_fence) {
  __shared__ alignas(128) int boxes[2][kThreads];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  const int t = threadIdx.x;
  const int column = blockIdx.x * kBox;
  const int row = blockIdx.y * (kThreads / kBox);
  if (t == 0) init(&full, kThreads);
  __syncthreads();
  if (t == 0) bulk::cp_async_bulk_tensor_2d_global_to_shared(boxes[0], &map, column, row, full);
  full.wait(cuda::device::barrier_arrive_tx(full, 1, t == 0 ? sizeof boxes[0] : 0));
  boxes[1][t] = boxes[0][t] + boxes[0][kThreads - 1 - t];  // SUM
  if (has_fence) bulk::fence_proxy_async_shared_cta();
  __syncthreads();
  if (t != 0) return;
  bulk::cp_async_bulk_tensor_2d_shared_to_global(&map, column, row, boxes[1]);  // STORE
  bulk::cp_async_bulk_commit_group();
  bulk::cp_async_bulk_wait_group_read<0>();
}

__global__ void put_map(const __grid_constant__ CUtensorMap map, CUtensorMap* place) {
  *place = map;
}

/// Each block fetches a box through a map in global memory, which the first few have acquired.
__global__ void fetch_box(const CUtensorMap* map, int acquiring_blocks) {
  __shared__ alignas(128) int box[kThreads];
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  if (threadIdx.x == 1 && blockIdx.x < acquiring_blocks)
    asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(map) : "memory");
  if (threadIdx.x == 0) init(&full, 1);
  __syncthreads();
  if (threadIdx.x != 0) return;
  bulk::cp_async_bulk_tensor_2d_global_to_shared(box, map, 0, 0, full);  // FETCH
  full.wait(cuda::device::barrier_arrive_tx(full, 1, sizeof box));
  if (box[1] != 1) __trap();
}

__global__ void read_next_block(int* out, bool stays) {
  __shared__ int own;
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) own = blockIdx.x;
  cluster.sync();
  const int next = (cluster.block_rank() + 1) % cluster.num_blocks();
  if (threadIdx.x == 0) out[blockIdx.x] = *cluster.map_shared_rank(&own, next);  // PEER
  if (stays) cluster.sync();
}

__global__ void pass_along(int* cells, int syncs) {
  const cg::grid_group grid = cg::this_grid();
  const int own = grid.thread_rank();
  for (int round = 0; round < 3; ++round) {
    const int next = cells[(own + kThreads) % grid.size()];  // TAKE
    if (syncs > 0) grid.sync();
    cells[own] = next;  // PUT
    if (syncs > 1) grid.sync();
  }
}

/// Every block adds up what all have written. One may write only after the barrier.
__global__ void count_blocks(int* ones, int* total, bool is_in_time) {
  const bool is_late = !is_in_time && blockIdx.x == 100;
  if (threadIdx.x == 0 && !is_late) ones[blockIdx.x] = 1;
  cg::this_grid().sync();
  if (threadIdx.x == 0 && is_late) ones[blockIdx.x] = 1;  // LATE
  // Only one block looks at that one, and it goes on after most others.
  int sum = 0;
  for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x)
    sum += i != 100 || blockIdx.x == 400 ? ones[i] : 1;  // COUNT
  if (blockIdx.x == 400) atomicAdd(total, sum);
  if (sum < 0) __trap();
}

int* cells;

void require(bool holds) {
  if (!holds) std::exit(1);
}

CUresult encode(CUtensorMap& map, cuuint64_t rows, cuuint64_t row_bytes = kColumns * sizeof(int)) {
  const cuuint64_t sizes[] = {kColumns, rows};
  const cuuint32_t box[] = {kBox, kThreads / kBox};
  const cuuint32_t steps[] = {1, 1};
  return cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, cells, sizes, &row_bytes,
                                box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

void mirror(bool has_fence, int rows = kRows) {
  CUtensorMap map;
  require(encode(map, rows) == CUDA_SUCCESS);
  mirror_box<<<dim3(3, 2), kThreads>>>(map, has_fence);
  cudaDeviceSynchronize();
  // The far end of the last box is outside the tensor, and counts as 0.
  require(cells[0] == 3 * kColumns + kBox - 1);
  require(cells[kRows * kColumns - 1] == kRows * kColumns - 1);
}

enum class Writer { host, host_twice, host_again, kernel };

void fetch(Writer writer, int acquiring_blocks) {
  CUtensorMap* place;
  cudaMalloc(&place, sizeof *place);
  for (int round = writer == Writer::host_again || writer == Writer::host_twice ? 0 : 1; round < 2;
       ++round) {
    CUtensorMap map;
    require(encode(map, kRows - round) == CUDA_SUCCESS);
    if (writer == Writer::kernel) {
      put_map<<<1, 1>>>(map, place);
    } else {
      cudaMemcpy(place, &map, sizeof map, cudaMemcpyHostToDevice);
    }
    if (round == 1 || writer != Writer::host_twice)
      fetch_box<<<2, kThreads>>>(place, acquiring_blocks);
  }
  require(cudaDeviceSynchronize() == cudaSuccess);
}

cudaError_t launch_in_clusters(unsigned blocks, unsigned size, bool stays = true) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {size, 1, 1};
  const cudaLaunchConfig_t configuration{blocks, kThreads, 0, nullptr, &cluster, 1};
  const cudaError_t error = cudaLaunchKernelEx(&configuration, read_next_block, cells, stays);
  cudaDeviceSynchronize();
  for (unsigned i = 0; i < blocks && error == cudaSuccess; ++i)
    require(cells[i] == static_cast<int>(i - i % size + (i + 1) % size));
  return error;
}

cudaError_t launch_together(int blocks, int syncs) {
  void* arguments[] = {&cells, &syncs};
  const cudaError_t error = cudaLaunchCooperativeKernel(pass_along, blocks, kThreads, arguments);
  cudaDeviceSynchronize();
  return error;
}

int count_together(bool is_in_time) {
  constexpr int kBlocks = 512;
  int* ones;
  cudaMalloc(&ones, kBlocks * sizeof(int));
  cudaMemset(ones, 0, kBlocks * sizeof(int));
  void* arguments[] = {&ones, &cells, &is_in_time};
  cudaLaunchCooperativeKernel(count_blocks, kBlocks, kThreads, arguments);
  cudaDeviceSynchronize();
  return cells[0];
}

const std::map<std::string, void (*)()> scenes{
    {"tensor_map", [] { mirror(true); }},
    {"no_proxy_fence", [] { mirror(false); }},
    {"map_too_long", [] { mirror(true, kRows + 1); }},
    {"copied_map", [] { fetch(Writer::host, 0); }},
    {"unused_map_replaced", [] { fetch(Writer::host_twice, 0); }},
    {"replaced_map", [] { fetch(Writer::host_again, 2); }},
    {"replaced_map_unacquired", [] { fetch(Writer::host_again, 0); }},
    {"written_map", [] { fetch(Writer::kernel, 2); }},
    {"written_map_acquired_elsewhere", [] { fetch(Writer::kernel, 1); }},
    {"odd_stride",
     [] {
       CUtensorMap map;
       require(encode(map, kRows, 164) == CUDA_ERROR_INVALID_VALUE);
     }},
    {"clusters", [] { require(launch_in_clusters(8, 4) == cudaSuccess); }},
    {"early_exit", [] { launch_in_clusters(8, 4, false); }},
    {"large_cluster", [] { require(launch_in_clusters(16, 16) == cudaErrorInvalidClusterSize); }},
    {"allowed_cluster",
     [] {
       cudaFuncSetAttribute(read_next_block, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
       require(launch_in_clusters(16, 16) == cudaSuccess);
     }},
    {"grid_sync",
     [] {
       for (int i = 0; i < 2; ++i) require(launch_together(2, 2) == cudaSuccess);
       require(launch_together(2, 2) == cudaSuccess && cells[0] == kThreads);
     }},
    {"many_blocks", [] { require(count_together(true) == 512); }},
    {"one_block_late", [] { count_together(false); }},
    {"one_grid_sync", [] { launch_together(3, 1); }},
    {"not_cooperative",
     [] {
       pass_along<<<2, kThreads>>>(cells, 2);
       require(cudaDeviceSynchronize() != cudaSuccess);
     }},
    {"too_many_together",
     [] { require(launch_together(100000, 2) == cudaErrorCooperativeLaunchTooLarge); }},
};

int main(int, char** words) {
  cudaMallocManaged(&cells, kRows * kColumns * sizeof(int));
  for (int i = 0; i < kRows * kColumns; ++i) cells[i] = i;
  scenes.at(words[1])();
}
