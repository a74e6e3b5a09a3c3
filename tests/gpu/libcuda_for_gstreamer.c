// As much of a driver as GStreamer's real CUDA allocator needs. Device memory is host memory.
// The other functions that it looks up are added as stubs that fail.
#include <stdlib.h>
#include <string.h>

typedef struct { size_t x, y; int type; char *host, *device; void *array; size_t pitch; } Side;
typedef struct { Side from, to; size_t width, height; } Copy;
enum { HOST = 1 };

int downloads;

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 11000; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = 512; return 0; }
int cuDeviceCanAccessPeer(int *can, int device, int other) { *can = 0; return 0; }
int cuCtxPushCurrent_v2(void *context) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return 0; }
int cuStreamSynchronize(void *stream) { return 0; }
int cuMemAllocHost_v2(void **address, size_t size) { return !(*address = malloc(size)); }
int cuMemFreeHost(void *address) { free(address); return 0; }
int cuMemFree_v2(void *address) { free(address); return 0; }

int cuMemAllocPitch_v2(void **address, size_t *pitch, size_t width, size_t height, unsigned item) {
    *pitch = (width / 512 + 1) * 512;
    return !(*address = malloc(*pitch * height));
}

static char *row(const Side *side, size_t index) {
    return (side->type == HOST ? side->host : side->device) + index * side->pitch;
}

int cuMemcpy2D_v2(const Copy *copy) {
    downloads += copy->to.type == HOST;
    for (size_t y = 0; y < copy->height; ++y) memcpy(row(&copy->to, y), row(&copy->from, y), copy->width);
    return 0;
}

int cuMemcpy2DAsync_v2(const Copy *copy, void *stream) { return cuMemcpy2D_v2(copy); }
