// Short uses of the runtime, right and wrong. The program's argument names the one to run.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void fill(int* out, int value) { out[threadIdx.x] = value; }                // FILL
__global__ void copy(int* out, const int* in) { out[threadIdx.x] = in[threadIdx.x]; }  // COPY
__global__ void stage(int* out) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = 1;  // STAGE
  __syncthreads();
  out[threadIdx.x] = tile[0];
}

__device__ unsigned tickets;
__global__ void last_block(int* parts) {
  parts[blockIdx.x] = 1;
  __threadfence();
  if (atomicAdd(&tickets, 1) != gridDim.x - 1) return;
  parts[gridDim.x] = parts[0] + parts[1];
  tickets = 0;
}
__global__ void blind_reset() {
  __threadfence();
  atomicAdd(&tickets, 1);
  if (blockIdx.x == gridDim.x - 1) tickets = 0;  // RESET
}

__global__ void count_with_host(int* count) { atomicAdd_system(count, 1); }
__global__ void producer(int* out) {
  asm volatile("griddepcontrol.launch_dependents;");
  out[threadIdx.x] = 1;  // PRODUCE
}
enum class Dependent { waits, hurries, first_warp_waits, first_warp_waits_and_tells };
__global__ void consumer(int* out, const int* in, Dependent how) {
  if (how == Dependent::waits || (how != Dependent::hurries && threadIdx.x < 32))
    asm volatile("griddepcontrol.wait;" ::: "memory");
  if (how == Dependent::first_warp_waits_and_tells) __syncthreads();
  out[threadIdx.x] = in[threadIdx.x];  // CONSUME
}

enum class Wait { first, last, never_in_second_warp };
__global__ void bulk(int* out, const int* in, Wait wait) {
  __shared__ alignas(16) int tile[kCount];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(at));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;" ::"r"(at));
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, "
        "[%2];" ::"r"(to),
        "l"(in), "r"(at)
        : "memory");
  }
  __syncthreads();
  if (wait == Wait::last && threadIdx.x >= 32) out[threadIdx.x] = tile[threadIdx.x];  // EARLY
  for (int is_done = wait == Wait::never_in_second_warp && threadIdx.x >= 32; !is_done;)
    asm volatile(
        "{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p;}"
        : "=r"(is_done)
        : "r"(at)
        : "memory");
  if (wait != Wait::last || threadIdx.x < 32) out[threadIdx.x] = tile[threadIdx.x];
}

struct Affine {
  char tag;
  double scale;
  int3 steps;
  short table[4];
};
__constant__ int offsets[2];
__global__ void take_signatures(int* out, const __grid_constant__ Affine a, Affine b, float4 v) {
  const int t = threadIdx.x;
  out[t] = a.table[t] * static_cast<int>(a.scale) + b.table[3 - t] + a.steps.z +
           static_cast<int>(v.w) + offsets[t % 2];
  if (t == 0) printf("%c %5.2f %lld %s\n", a.tag, b.scale, 1LL << 40, "text");
}

struct Padded {
  double weight;
  int count;
};
struct Point {
  float x, y;
  int tag;
};
__global__ void make_padded(Padded* out) {
  out[threadIdx.x].weight = 1;
  out[threadIdx.x].count = 2;
}
struct Flags {
  unsigned low : 1, high : 2;
};
__global__ void make_flags(Flags* out) { out[threadIdx.x].low = out[threadIdx.x].high = 1; }
struct alignas(16) Block : Padded {};
__global__ void reverse(Block* out, const Block* in) { out[threadIdx.x] = in[3 - threadIdx.x]; }
__global__ void forget_tag(Point* out) { out[threadIdx.x].x = out[threadIdx.x].y = 1; }
__global__ void skip_each(int* out, int period) {
  if (threadIdx.x % period != period - 1) out[threadIdx.x] = 1;
}

// The product is exact only when it is fused with the subtraction.
__global__ void index_by_residue(int* out, float x, float square) {
  float residue;
  asm("{.reg .f32 p; mul.f32 p, %1, %1; sub.f32 %0, p, %2;}" : "=f"(residue) : "f"(x), "f"(square));
  out[residue == 0 ? 0 : kCount] = 1;  // FUSED
}
__global__ void trust_active_mask(int* out, int* odd) {
  if (threadIdx.x % 2 == 1) atomicAdd(odd, 1);
  if (threadIdx.x == __ffs(__activemask()) - 1) *out = threadIdx.x;  // LEADER
}

int *a, *b;
cudaStream_t one, two;

void require(bool holds) {
  if (!holds) exit(7);
}
int* pinned() {
  int* host = nullptr;
  cudaMallocHost(&host, kBytes);
  for (int i = 0; i < kCount; ++i) host[i] = i;
  return host;
}
int read_back(const int* from, int index) {
  int values[kCount];
  cudaMemcpy(values, from, kBytes, cudaMemcpyDeviceToHost);
  return values[index];
}
/// Its copy has yet to be waited for.
int* results_on_their_way() {
  int* host = pinned();
  fill<<<1, kCount, 0, one>>>(a, 1);
  cudaMemcpyAsync(host, a, kBytes, cudaMemcpyDeviceToHost, one);
  return host;
}
void check_results(void* host) {
  require(static_cast<int*>(host)[3] == 1);  // CALLBACK_READ
}
void save(const void* host, size_t bytes) {
  require(write(fileno(tmpfile()), host, bytes) == bytes);  // SAVE
}
int* half_filled() {
  int* managed = nullptr;
  cudaMallocManaged(&managed, kBytes);
  fill<<<1, kCount / 2>>>(managed, 1);
  cudaDeviceSynchronize();
  return managed;
}
void launch_dependent(Dependent dependent) {
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, kCount, 0, one, &early, 1};
  producer<<<1, kCount, 0, one>>>(a);
  cudaLaunchKernelEx(&config, consumer, b, a, dependent);
}
void copy_in_bulk(Wait wait) {
  fill<<<1, kCount>>>(a, 5);
  bulk<<<1, kCount>>>(b, a, wait);
  require(read_back(b, 40) == 5 || wait != Wait::first);
}

const std::map<std::string, void (*)()> scenes{
    {"two_streams",
     [] {
       fill<<<1, kCount, 0, one>>>(a, 1);
       copy<<<1, kCount, 0, two>>>(b, a);
     }},
    {"event",
     [] {
       cudaEvent_t event;
       cudaEventCreate(&event);
       fill<<<1, kCount, 0, one>>>(a, 1);
       cudaEventRecord(event, one);
       cudaStreamWaitEvent(two, event);
       copy<<<1, kCount, 0, two>>>(b, a);
     }},
    {"event_too_soon",
     [] {
       cudaEvent_t event;
       cudaEventCreate(&event);
       cudaEventRecord(event, one);
       fill<<<1, kCount, 0, one>>>(a, 1);
       cudaStreamWaitEvent(two, event);
       copy<<<1, kCount, 0, two>>>(b, a);
     }},
    {"halves",
     [] {
       fill<<<1, kCount / 2, 0, one>>>(a, 1);
       fill<<<1, kCount / 2, 0, two>>>(a + kCount / 2, 2);
       require(read_back(a, 32) == 2);
     }},
    {"default_stream",
     [] {
       fill<<<1, kCount>>>(a, 1);
       copy<<<1, kCount, 0, two>>>(b, a);
     }},
    {"non_blocking",
     [] {
       cudaStreamCreateWithFlags(&two, cudaStreamNonBlocking);
       fill<<<1, kCount>>>(a, 1);
       copy<<<1, kCount, 0, two>>>(b, a);
     }},
    {"host_reads_early",
     [] {
       const int* host = results_on_their_way();
       require(host[3] >= 0);  // HOST_READ
     }},
    {"host_waits",
     [] {
       const int* host = results_on_their_way();
       cudaStreamSynchronize(one);
       require(host[3] == 1);
     }},
    {"host_refills_early",
     [] {
       int* host = pinned();
       cudaMemcpyAsync(a, host, kBytes, cudaMemcpyHostToDevice, one);
       host[5] = 0;  // HOST_WRITE
       copy<<<1, kCount, 0, one>>>(b, a);
     }},
    {"host_polls",
     [] {
       int* host = results_on_their_way();
       while (cudaStreamQuery(one) == cudaErrorNotReady) continue;
       check_results(host);
     }},
    {"ignores_queries",
     [] {
       int* host = results_on_their_way();
       cudaStreamQuery(one);
       cudaStreamQuery(one);
       check_results(host);
     }},
    {"saves_early", [] { save(results_on_their_way(), kBytes); }},
    {"saves_beside_copy",
     [] {
       int* host = pinned();
       fill<<<1, kCount, 0, one>>>(a, 1);
       cudaMemcpyAsync(host + 1, a, kBytes / 2, cudaMemcpyDeviceToHost, one);
       save(host, sizeof *host);
     }},
    {"callback", [] { cudaLaunchHostFunc(one, check_results, results_on_their_way()); }},
    {"callback_on_other_stream",
     [] { cudaLaunchHostFunc(two, check_results, results_on_their_way()); }},
    {"padding",
     [] {
       Padded records[4];
       make_padded<<<1, 4>>>(reinterpret_cast<Padded*>(a));
       reverse<<<1, 4>>>(reinterpret_cast<Block*>(b), reinterpret_cast<Block*>(a));
       cudaMemcpy(records, b, sizeof records, cudaMemcpyDeviceToHost);
       save(records, sizeof records);
       require(records[2].count == 2);
     }},
    {"bit_fields",
     [] {
       Flags flags[4];
       make_flags<<<1, 4>>>(reinterpret_cast<Flags*>(a));
       cudaMemcpy(flags, a, sizeof flags, cudaMemcpyDeviceToHost);
       require(flags[2].high == 1);
     }},
    {"unused_gaps",
     [] {
       skip_each<<<1, kCount>>>(a, 2);
       require(read_back(a, 2) == 1);
     }},
    {"gaps_come_back",
     [] {
       int values[kCount];
       skip_each<<<1, kCount>>>(a, 2);
       cudaMemcpy(values, a, kBytes, cudaMemcpyDeviceToHost);
       cudaMemcpy(b, values, kBytes, cudaMemcpyHostToDevice);
       copy<<<1, kCount>>>(a, b);
     }},
    {"compares_gaps",
     [] {
       std::vector<int> got(kCount), ones(kCount, 1);
       skip_each<<<1, kCount>>>(a, kCount);
       cudaMemcpy(got.data(), a, kBytes, cudaMemcpyDeviceToHost);
       require(got != ones);  // COMPARE
     }},
    {"registered_edge",
     [] {
       volatile int values[kCount];
       cudaHostRegister(const_cast<int*>(values), kBytes, 0);
       fill<<<1, kCount, 0, one>>>(a, 1);
       cudaMemcpyAsync(const_cast<int*>(values), a, kBytes, cudaMemcpyDeviceToHost, one);
       require(values[0] == 1);  // EDGE
       cudaHostUnregister(const_cast<int*>(values));
     }},
    {"overruns_pinned", [] { pinned()[kCount] = 0; }},  // OVERRUN
    {"short_host_buffer",
     [] {
       std::vector<int> half(kCount / 2);
       cudaMemcpy(a, half.data(), kBytes, cudaMemcpyHostToDevice);  // SHORT
     }},
    {"frees_under_copy",
     [] {
       int* host = new int[kCount]();
       cudaHostRegister(host, kBytes, 0);
       cudaMemcpyAsync(a, host, kBytes, cudaMemcpyHostToDevice, one);
       delete[] host;  // DELETE
     }},
    {"overlapping_copy",
     [] {
       fill<<<1, kCount>>>(a, 1);
       cudaMemcpy(a, a + 1, kBytes / 2, cudaMemcpyDeviceToDevice);  // OVERLAP
     }},
    {"callback_calls_cuda",
     [] { cudaLaunchHostFunc(one, [](void*) { cudaFree(b); }, results_on_their_way()); }},
    {"allocates_in_capture",
     [] {
       cudaGraph_t graph;
       cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
       cudaMalloc(&a, kBytes);  // CAPTURED
       cudaStreamEndCapture(one, &graph);
     }},
    {"times_early",
     [] {
       cudaEvent_t end;
       float milliseconds = 0;
       cudaEventCreate(&end);
       fill<<<1, kCount>>>(a, 1);
       cudaEventRecord(end);
       require(cudaEventElapsedTime(&milliseconds, end, end) == cudaErrorNotReady);
     }},
    {"unwritten_field",
     [] {
       Point points[4];
       forget_tag<<<1, 4>>>(reinterpret_cast<Point*>(a));
       cudaMemcpy(points, a, sizeof points, cudaMemcpyDeviceToHost);  // POINTS
       require(points[1].tag != 0);                                   // TAG
     }},
    {"skips_every_other",
     [] {
       skip_each<<<1, kCount>>>(a, 2);
       read_back(a, 1);
     }},
    {"skips_like_padding",
     [] {
       skip_each<<<1, kCount>>>(a, 4);
       read_back(a, 3);
     }},
    {"host_reads_unwritten", [] { require(half_filled()[40] != 1); }},  // UNWRITTEN
    {"host_fills_the_rest",
     [] {
       volatile int* managed = half_filled();
       managed[40] = managed[3];
       require(managed[40] == 1);
     }},
    {"fusion", [] { index_by_residue<<<1, 1>>>(a, 1.1f, 1.1f * 1.1f); }},
    {"active_mask",
     [] {
       cudaMemset(b, 0, kBytes);
       trust_active_mask<<<1, 32>>>(a, b);
     }},
    {"system_scope",
     [] {
       int* host = pinned();
       count_with_host<<<1, 1>>>(host);
       __sync_fetch_and_add(host, 1);
     }},
    {"dependent_waits", [] { launch_dependent(Dependent::waits); }},
    {"dependent_is_told", [] { launch_dependent(Dependent::first_warp_waits_and_tells); }},
    {"dependent_waits_in_part", [] { launch_dependent(Dependent::first_warp_waits); }},
    {"dependent_hurries", [] { launch_dependent(Dependent::hurries); }},
    {"after_free",
     [] {
       cudaFree(a);  // FREE
       fill<<<1, kCount>>>(a, 1);
     }},
    {"long_copy",
     [] {
       fill<<<1, kCount>>>(a, 1);
       cudaMemcpy(b + 1, a, kBytes, cudaMemcpyDeviceToDevice);  // LONG
     }},
    {"little_shared", [] { stage<<<1, kCount, kCount>>>(a); }},
    {"much_shared", [] { stage<<<1, kCount, 65536>>>(a); }},  // MUCH
    {"allowed_shared",
     [] {
       cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000);
       stage<<<1, kCount, 200000>>>(a);
     }},
    {"wide_block", [] { fill<<<1, 2048>>>(a, 1); }},  // WIDE
    {"last_block", [] { last_block<<<4, 1>>>(a); }},
    {"blind_reset", [] { blind_reset<<<4, 1>>>(); }},
    {"bulk", [] { copy_in_bulk(Wait::first); }},
    {"bulk_read_early", [] { copy_in_bulk(Wait::last); }},
    {"bulk_part_waits", [] { copy_in_bulk(Wait::never_in_second_warp); }},
    {"signatures",
     [] {
       const int own[2] = {1000, 2000};
       const Affine affine{'q', 2.0, {0, 0, 100}, {1, 2, 3, 4}};
       cudaMemcpyToSymbol(offsets, own, sizeof own);
       cudaMemset(a, 0, kBytes);
       take_signatures<<<1, 4>>>(a, affine, affine, {0, 0, 0, 10});
       require(read_back(a, 1) == 2 * 2 + 3 + 100 + 10 + 2000);
     }},
    {"same_place_twice",
     [] {
       for (int i = 0; i < 2; ++i) fill<<<1, kCount + 1>>>(a, 1);
     }},
    {"lacking_call",
     [] {
       cudaIpcMemHandle_t handle;
       cudaIpcGetMemHandle(&handle, a);
     }},
    {"fails",
     [] {
       fill<<<1, kCount>>>(a, 1);
       require(false);
     }},
    {"no_launch", [] {}},
};

int main(int, char** words) {
  cudaMalloc(&a, kBytes);
  cudaMalloc(&b, kBytes);
  cudaStreamCreate(&one);
  cudaStreamCreate(&two);
  scenes.at(words[1])();
  cudaDeviceSynchronize();
}
