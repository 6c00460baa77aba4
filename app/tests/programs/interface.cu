// Prints what CUDA's runtime does, a line for each behaviour. interface.txt is what an H100 prints.
// It makes mistakes on purpose.

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#define SHOW(call) show(#call, (call))

void show(const char* what, cudaError_t status) {
  printf("%s: %s, then %s\n", what, cudaGetErrorName(status), cudaGetErrorName(cudaGetLastError()));
}

struct Weights {
  char tag;
  double scale;
  float4 offset;
  int table[5];
};

__constant__ int steps[4] = {1, 2, 3, 4};
__device__ int counter = 10;
__managed__ int shared_count = 5;

__device__ int twice(int x) { return 2 * x; }
__device__ int (*chosen)(int) = twice;

__global__ void idle() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void tiled(int* out) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[0] = tile[0];
}
__global__ void add(int* out, int amount) { out[threadIdx.x] += amount; }
__global__ void count() {
  counter += steps[threadIdx.x + 2];
  ++shared_count;
}
__global__ void apply(int* out, int (*function)(int)) { out[0] = function(21); }
__device__ __noinline__ int pick(const Weights* weights, int i) { return weights->table[i]; }
__global__ void weigh(int* out, const __grid_constant__ Weights first, Weights second, int2 pair) {
  const int i = threadIdx.x;
  out[i] = pick(&first, i) + second.table[4 - i] * (int)second.scale + (int)first.offset.z +
           pair.y + first.tag;
}
__global__ void print(const char* text) {
  printf("%d|%5u|%-4x|%lld|%c|%.2f|%e|%s|%6.2s|%%\n", -1, 2u, 255, 1LL << 40, 'z', 0.125f, 1e10,
         "lit", text);
}
__global__ void stray(int* out) { out[0] = 1; }

void show_ints(const char* what, const int* on_device, int count) {
  int values[8];
  cudaMemcpy(values, on_device, count * sizeof(int), cudaMemcpyDeviceToHost);
  printf("%s:", what);
  for (int i = 0; i < count; ++i) printf(" %d", values[i]);
  printf("\n");
}

void show_pointer(const char* what, const void* pointer) {
  cudaPointerAttributes own;
  cudaPointerGetAttributes(&own, pointer);
  printf("%s: type %d, device %d, %d %d\n", what, own.type, own.device,
         own.devicePointer == pointer, own.hostPointer == pointer);
}

void device() {
  cudaDeviceProp own;
  SHOW(cudaGetDeviceProperties(&own, 0));
  printf("sm_%d%d: %d processors, %d %d threads, %d blocks, %zu %zu %zu %zu shared, %d registers\n",
         own.major, own.minor, own.multiProcessorCount, own.maxThreadsPerBlock,
         own.maxThreadsPerMultiProcessor, own.maxBlocksPerMultiProcessor, own.sharedMemPerBlock,
         own.sharedMemPerBlockOptin, own.sharedMemPerMultiprocessor, own.reservedSharedMemPerBlock,
         own.regsPerMultiprocessor);
  printf("grid %d %d, warp %d, abilities %d %d %d %d %d %d\n", own.maxGridSize[0],
         own.maxGridSize[2], own.warpSize, own.managedMemory, own.cooperativeLaunch,
         own.memoryPoolsSupported, own.clusterLaunch, own.unifiedAddressing, own.canMapHostMemory);
  SHOW(cudaSetDevice(99));
  int value = 0;
  SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  printf("%d\n", value);
}

void memory() {
  int *on_device = nullptr, *pinned = nullptr, *managed = nullptr, *pooled = nullptr;
  int on_host[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  SHOW(cudaMalloc(&on_device, 0));
  printf("%d\n", on_device == nullptr);
  SHOW(cudaMalloc(&on_device, size_t{1} << 50));
  SHOW(cudaMalloc(&on_device, sizeof on_host));
  SHOW(cudaMallocHost(&pinned, sizeof on_host));
  SHOW(cudaMallocManaged(&managed, sizeof on_host));
  SHOW(cudaMallocAsync(&pooled, sizeof on_host, 0));
  show_pointer("device", on_device + 1);
  show_pointer("pinned", pinned);
  show_pointer("managed", managed);
  show_pointer("pageable", on_host);

  SHOW(cudaMemcpy(on_device, on_host, sizeof on_host, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(pinned, on_device, sizeof on_host, cudaMemcpyDefault));
  SHOW(cudaMemcpy(managed, pinned, sizeof on_host, cudaMemcpyDefault));
  add<<<1, 8>>>(managed, 10);
  add<<<1, 8>>>(pinned, 100);
  SHOW(cudaDeviceSynchronize());
  printf("%d %d\n", managed[7], pinned[7]);
  SHOW(cudaMemset2D(on_device, 16, 0, 4, 2));
  SHOW(cudaMemcpy2D(pooled, 8, on_device, 16, 8, 2, cudaMemcpyDeviceToDevice));
  show_ints("rows", pooled, 4);

  SHOW(cudaMemcpy(on_device, on_host, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(on_device + 1, on_host, sizeof on_host, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(on_device, on_host, 4, (cudaMemcpyKind)7));
  SHOW(cudaMemcpy(on_host, on_device, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, on_host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(on_device, 4, on_host, 16, 8, 2, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(on_device, 0, 4096));
  SHOW(cudaMemset(on_host, 0, 4));
  SHOW(cudaFree(on_device + 1));
  SHOW(cudaFree(pinned));
  SHOW(cudaFreeHost(on_device));
  SHOW(cudaFreeAsync(pooled, 0));
  SHOW(cudaFree(nullptr));
  SHOW(cudaFree(managed));
  SHOW(cudaFreeHost(pinned));
  SHOW(cudaFree(on_device));
  SHOW(cudaFree(on_device));

  int* own = (int*)calloc(4096, sizeof(int));
  SHOW(cudaHostRegister(own, 4096 * sizeof(int), cudaHostRegisterDefault));
  SHOW(cudaHostRegister(own, 4096 * sizeof(int), cudaHostRegisterDefault));
  add<<<1, 8>>>(own, 3);
  SHOW(cudaDeviceSynchronize());
  printf("%d\n", own[7]);
  SHOW(cudaHostUnregister(own));
  SHOW(cudaHostUnregister(own));
  size_t pitch = 0;
  SHOW(cudaMallocPitch(&on_device, &pitch, 600, 3));
  printf("%zu\n", pitch);
}

void symbols(int* out) {
  const int step = 7;
  int value = 0;
  SHOW(cudaMemcpyToSymbol(steps, &step, sizeof step, 2 * sizeof step));
  count<<<1, 1>>>();
  SHOW(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  printf("%d %d\n", value, shared_count);
  int* address = nullptr;
  size_t bytes = 0;
  SHOW(cudaGetSymbolAddress((void**)&address, counter));
  SHOW(cudaGetSymbolSize(&bytes, steps));
  add<<<1, 1>>>(address, (int)bytes);
  show_ints("counter", address, 1);
  SHOW(cudaMemcpyToSymbol(steps, &step, sizeof step, sizeof steps));
  SHOW(cudaMemcpyToSymbol(value, &step, sizeof step));
  int (*function)(int) = nullptr;
  SHOW(cudaMemcpyFromSymbol(&function, chosen, sizeof function));
  apply<<<1, 1>>>(out, function);
  show_ints("applied", out, 1);
}

void launches(int* out) {
  const Weights weights{1, 10.0, {0, 0, 100, 0}, {1, 2, 3, 4, 5}};
  weigh<<<1, 5>>>(out, weights, weights, make_int2(0, 1000));
  show_ints("weighed", out, 5);
  int amount = 1;
  void* arguments[] = {&out, &amount};
  SHOW(cudaLaunchKernel((void*)add, 1, 2, arguments));
  SHOW(cudaLaunchCooperativeKernel((void*)add, 1, 3, arguments));
  cudaLaunchConfig_t configuration{dim3(1), dim3(4)};
  SHOW(cudaLaunchKernelEx(&configuration, add, out, 1));
  show_ints("added", out, 5);

  SHOW(cudaLaunchKernel((void*)idle, 0, 1, nullptr));
  SHOW(cudaLaunchKernel((void*)idle, dim3(1, 65536), 1, nullptr));
  SHOW(cudaLaunchKernel((void*)idle, 1, 1025, nullptr));
  SHOW(cudaLaunchKernel((void*)bounded, 1, 65, nullptr));
  SHOW(cudaLaunchKernel((void*)show, 1, 1, nullptr));
  SHOW(cudaLaunchCooperativeKernel((void*)idle, 100000, 1024, nullptr));
  idle<<<1, 2000>>>();
  SHOW(cudaPeekAtLastError());

  cudaFuncAttributes attributes;
  SHOW(cudaFuncGetAttributes(&attributes, tiled));
  printf("%zu %d %d %d %d\n", attributes.sharedSizeBytes, attributes.maxDynamicSharedSizeBytes,
         attributes.maxThreadsPerBlock, attributes.numRegs, attributes.ptxVersion);
  SHOW(cudaLaunchKernel((void*)tiled, 1, 1, arguments, 44 * 1024));
  SHOW(cudaLaunchKernel((void*)tiled, 1, 1, arguments, 44 * 1024 + 1));
  for (const int pass : {0, 1}) {
    for (const int threads : {32, 100, 1024}) {
      for (const int shared : {0, 20000, 100000}) {
        int blocks = -1;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, threads, shared);
        printf("%d ", blocks);
      }
    }
    if (pass == 0)
      SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 223 * 1024));
  }
  SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 223 * 1024 + 1));
  SHOW(cudaLaunchKernel((void*)tiled, 1, 1, arguments, 223 * 1024));
  int blocks = 0, threads = 0;
  SHOW(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, add));
  printf("%d %d\n", blocks, threads);

  cudaMemcpy(out, "text", 5, cudaMemcpyHostToDevice);
  print<<<1, 1>>>((const char*)out);
  printf("before\n");
  SHOW(cudaDeviceSynchronize());
}

void streams(int* out) {
  cudaStream_t first, second;
  cudaEvent_t timed, plain, never;
  float milliseconds = 0;
  SHOW(cudaStreamCreate(&first));
  SHOW(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  SHOW(cudaEventCreate(&timed));
  SHOW(cudaEventCreate(&never));
  SHOW(cudaEventCreateWithFlags(&plain, cudaEventDisableTiming));
  SHOW(cudaEventQuery(never));
  SHOW(cudaStreamWaitEvent(second, never));
  SHOW(cudaEventRecord(timed, first));
  SHOW(cudaEventRecord(plain, first));
  SHOW(cudaEventSynchronize(plain));
  SHOW(cudaStreamQuery(first));
  SHOW(cudaEventElapsedTime(&milliseconds, timed, timed));
  SHOW(cudaEventElapsedTime(&milliseconds, timed, plain));
  SHOW(cudaEventElapsedTime(&milliseconds, timed, never));
  cudaLaunchHostFunc(first, [](void* text) { puts((const char*)text); }, (void*)"called");
  SHOW(cudaStreamSynchronize(first));

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  SHOW(cudaMemset(out, 0, 8));
  SHOW(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  cudaEventRecord(plain, first);
  cudaStreamWaitEvent(second, plain);
  add<<<1, 1, 0, first>>>(out, 1);
  add<<<1, 1, 0, second>>>(out + 1, 2);
  cudaEventRecord(plain, second);
  cudaStreamWaitEvent(first, plain);
  SHOW(cudaStreamEndCapture(first, &graph));
  SHOW(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(executable, first);
  show_ints("replayed", out, 2);
  SHOW(cudaStreamEndCapture(first, &graph));
  SHOW(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  cudaEventRecord(plain, first);
  cudaStreamWaitEvent(second, plain);
  add<<<1, 1, 0, second>>>(out, 1);
  SHOW(cudaStreamEndCapture(first, &graph));
  SHOW(cudaStreamDestroy(first));
}

void errors_that_stick(int* out) {
  stray<<<1, 1>>>(nullptr);
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaMalloc(&out, 4));
  SHOW(cudaLaunchKernel((void*)idle, 1, 1, nullptr));
  SHOW(cudaDeviceSynchronize());
  puts(cudaGetErrorString(cudaErrorIllegalAddress));
}

int main() {
  device();
  memory();
  int* out = nullptr;
  cudaMalloc(&out, 32);
  symbols(out);
  launches(out);
  streams(out);
  errors_that_stick(out);
}
