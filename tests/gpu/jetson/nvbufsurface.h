// A stand-in for the little of NVIDIA's NvBufSurface interface that the shim uses. The names are the
// documented ones. The order of the fields is not, so that nothing comes to depend on it.
#pragma once
#include <stdint.h>

typedef enum {
    NVBUF_MEM_DEFAULT,
    NVBUF_MEM_CUDA_PINNED,
    NVBUF_MEM_CUDA_DEVICE,
    NVBUF_MEM_CUDA_UNIFIED,
    NVBUF_MEM_SURFACE_ARRAY,
    NVBUF_MEM_HANDLE,
    NVBUF_MEM_SYSTEM,
} NvBufSurfaceMemType;

typedef struct {
    struct { void *eglImage; } mappedAddr;
    struct { uint32_t offset[4], pitch[4], num_planes; } planeParams;
    void *dataPtr;
} NvBufSurfaceParams;

typedef struct {
    NvBufSurfaceParams *surfaceList;
    NvBufSurfaceMemType memType;
    uint32_t batchSize;
} NvBufSurface;

int NvBufSurfaceMapEglImage(NvBufSurface *surface, int index);
int NvBufSurfaceUnMapEglImage(NvBufSurface *surface, int index);
