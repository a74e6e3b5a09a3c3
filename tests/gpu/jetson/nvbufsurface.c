// A stand-in for libnvbufsurface that counts every misuse. An EGL image is its surface's address.
#include <stdlib.h>

#include "nvbufsurface.h"

typedef struct {
    NvBufSurface surface;
    NvBufSurfaceParams frame;
    int destroyed;  // never freed, so that a late call is counted and does not crash
} Allocation;

int live_surfaces, live_images, misuses;

NvBufSurface *create_nv12(int type, int batch_size, void *pixels, int pitch, int chroma_offset) {
    Allocation *made = calloc(1, sizeof *made);
    made->surface = (NvBufSurface){.surfaceList = &made->frame, .memType = type, .batchSize = batch_size};
    made->frame.dataPtr = type == NVBUF_MEM_SURFACE_ARRAY ? NULL : pixels;
    made->frame.planeParams.num_planes = 2;
    made->frame.planeParams.pitch[0] = made->frame.planeParams.pitch[1] = pitch;
    made->frame.planeParams.offset[1] = chroma_offset;
    ++live_surfaces;
    return &made->surface;
}

int surface_bytes(void) { return sizeof(NvBufSurface); }

int has_image(Allocation *made) { return !made->destroyed && made->frame.mappedAddr.eglImage; }

void destroy(Allocation *made) {
    misuses += made->destroyed || has_image(made);
    made->destroyed = 1;
    --live_surfaces;
}

static int set_image(NvBufSurface *surface, int index, int wanted) {
    Allocation *made = (Allocation *)surface;
    if (made->destroyed || index != 0 || surface->memType != NVBUF_MEM_SURFACE_ARRAY ||
        has_image(made) == wanted) {
        ++misuses;
        return -1;
    }
    made->frame.mappedAddr.eglImage = wanted ? surface : NULL;
    live_images += wanted ? 1 : -1;
    return 0;
}

int NvBufSurfaceMapEglImage(NvBufSurface *surface, int index) { return set_image(surface, index, 1); }
int NvBufSurfaceUnMapEglImage(NvBufSurface *surface, int index) { return set_image(surface, index, 0); }
