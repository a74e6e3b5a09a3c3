// Reads a Jetson's NvBufSurface for edge_tracker/video/gst_nvmm.py. The structure changes between
// JetPack releases, so it is only ever read through the device's own header.

#include <stddef.h>
#include <stdint.h>

#include <nvbufsurface.h>

#define MOST_PLANES 3

typedef struct {
    void *egl_image;  // NULL if the pixels are in CUDA memory already, at `addresses`
    uint64_t addresses[MOST_PLANES];
    uint32_t pitches[MOST_PLANES];
    uint32_t owns_image;  // another element may have made it first
} EdgeTrackSurface;

// `size` is that of the mapped GStreamer buffer. Returns NULL, or what is wrong.
const char *edge_track_open_surface(NvBufSurface *surface, size_t size, EdgeTrackSurface *opened) {
    if (size < sizeof *surface || surface->batchSize == 0) return "it holds no NvBufSurface";
    if (surface->batchSize > 1) return "it holds a batch of frames";
    NvBufSurfaceParams *frame = &surface->surfaceList[0];
    *opened = (EdgeTrackSurface){0};
    for (uint32_t plane = 0; plane < frame->planeParams.num_planes && plane < MOST_PLANES; ++plane) {
        opened->pitches[plane] = frame->planeParams.pitch[plane];
        opened->addresses[plane] = (uintptr_t)frame->dataPtr + frame->planeParams.offset[plane];
    }
    switch (surface->memType) {
    case NVBUF_MEM_CUDA_DEVICE:
    case NVBUF_MEM_CUDA_PINNED:
    case NVBUF_MEM_CUDA_UNIFIED:
        return NULL;
    case NVBUF_MEM_DEFAULT:  // on a Jetson, a surface array
    case NVBUF_MEM_SURFACE_ARRAY:
        opened->owns_image = frame->mappedAddr.eglImage == NULL;
        if (opened->owns_image && NvBufSurfaceMapEglImage(surface, 0) != 0)
            return "NvBufSurfaceMapEglImage failed";
        opened->egl_image = frame->mappedAddr.eglImage;
        return NULL;
    default:
        return "CUDA cannot reach its type of memory";
    }
}

void edge_track_close_surface(NvBufSurface *surface, const EdgeTrackSurface *opened) {
    // Another element may have unmapped the image since.
    if (opened->owns_image && surface->surfaceList[0].mappedAddr.eglImage == opened->egl_image)
        NvBufSurfaceUnMapEglImage(surface, 0);
}
