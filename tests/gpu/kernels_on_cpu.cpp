// Runs the real kernels on the CPU, one thread after another. KERNELS lists them as EXPORT(name).
#include <cmath>
#include <type_traits>
#include <utility>

#define __device__
#define __global__
struct { int x, y, z; } blockIdx, blockDim, threadIdx, gridDim;
#include "crop.cu"

// The letters are those of ctypes.
template <class T> constexpr char kind =
    std::is_pointer_v<T> ? 'P' : std::is_same_v<T, float> ? 'f' : std::is_same_v<T, int> ? 'i' : '?';

template <class... Types> const char *kinds(void (*)(Types...)) {
    static const char letters[] = {kind<Types>..., 0};
    return letters;
}

template <class... Types, std::size_t... indices>
void call(void (*kernel)(Types...), void **values, std::index_sequence<indices...>) {
    kernel(*static_cast<Types *>(values[indices])...);
}

#define EACH(index, size) \
    for (index.z = 0; index.z < size.z; ++index.z) \
        for (index.y = 0; index.y < size.y; ++index.y) \
            for (index.x = 0; index.x < size.x; ++index.x)

template <class... Types> void launch(void (*kernel)(Types...), const int *sizes, void **values) {
    gridDim = {sizes[0], sizes[1], sizes[2]};
    blockDim = {sizes[3], sizes[4], sizes[5]};
    EACH(blockIdx, gridDim) EACH(threadIdx, blockDim) call(kernel, values, std::index_sequence_for<Types...>());
}

#define EXPORT(name) \
    extern "C" const char *kinds_##name() { return kinds(name); } \
    extern "C" void launch_##name(const int *sizes, void **values) { launch(name, sizes, values); }
KERNELS
