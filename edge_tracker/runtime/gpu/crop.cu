// Fills the engines' buffers: with crops, which equal those of cpu_crop.py, and with each target's
// tensors. crop_kernel.py defines the constants, and frame_upload.py fills in the frames.

struct Channel {
    const unsigned char *pixels;
    long long row_stride, column_stride;
    int left, top, columns, rows;  // the part of the plane that `pixels` holds
    int across, down;              // frame pixels between the plane's positions
};

struct Frame {
    Channel channels[3];
    float to_bgr[3][4];
};

// Where a target's tensors are: [0] in device memory and [1] in pinned host memory.
typedef float *Homes[2];

// A tensor, as a row of a batch and as an offset into each target's home.
struct Move {
    float *rows;
    int offset, length, home, unused;
};

__device__ float pixel(const Channel &channel, int column, int row) {
    if (column < 0 || row < 0 || column >= channel.columns || row >= channel.rows) return PADDING;
    return channel.pixels[row * channel.row_stride + column * channel.column_stride];
}

__device__ float bilinear(const Channel &channel, float x, float y) {
    // Also turns away NaN, and anything too large to be an int.
    if (!(x > -1 && y > -1 && x < channel.columns && y < channel.rows)) return PADDING;
    const int column = (int)floorf(x), row = (int)floorf(y);
    const float right = x - column, below = y - row;
    const float upper = pixel(channel, column, row) * (1 - right) + pixel(channel, column + 1, row) * right;
    const float lower = pixel(channel, column, row + 1) * (1 - right) + pixel(channel, column + 1, row + 1) * right;
    return upper * (1 - below) + lower * below;
}

__device__ int taps(float step_px, int most) {
    int count = 1;
    while (count < most && step_px > WIDEST_TAP_PX * count) count *= 2;
    return count;
}

// The mean over a rectangle of frame pixels.
__device__ float mean(const Channel &channel, float x, float y, float width, float height, int most_taps) {
    const int columns = taps(width / channel.across, most_taps), rows = taps(height / channel.down, most_taps);
    const float step_x = width / channel.across / columns, step_y = height / channel.down / rows;
    const float first_x = x / channel.across - channel.left + (step_x - 1) / 2;
    const float first_y = y / channel.down - channel.top + (step_y - 1) / 2;
    float sum = 0;
    for (int row = 0; row < rows; ++row)
        for (int column = 0; column < columns; ++column)
            sum += bilinear(channel, first_x + column * step_x, first_y + row * step_y);
    return sum / (rows * columns);
}

// One pixel of a width by height picture of a window, which is given by its centre and size.
__device__ void bgr_at(
    const Frame &frame, float centre_x, float centre_y, float w, float h, int index, int width,
    int height, int most_taps, float *bgr) {
    const float step_x = w / width, step_y = h / height;
    const float x = centre_x + (index % width - width * 0.5f) * step_x;
    const float y = centre_y + (index / width - height * 0.5f) * step_y;
    float values[3];
    for (int c = 0; c < 3; ++c) values[c] = mean(frame.channels[c], x, y, step_x, step_y, most_taps);
    for (int c = 0; c < 3; ++c) {
        const float *mix = frame.to_bgr[c];
        const float mixed = mix[0] * values[0] + mix[1] * values[1] + mix[2] * values[2] + mix[3];
        bgr[c] = fminf(fmaxf(mixed, 0.f), 255.f);
    }
}

// In the kernels that take `targets`, blockIdx.y is the row of the batch. A spare row has no home.

// Frames and boxes are read from device memory, so that one CUDA graph serves every frame.
extern "C" __global__ void crop(
    const Homes *targets, const Frame *frames, const float *boxes, float *crops, int width,
    int height, float context, int most_taps, int normalised) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
    if (index >= width * height || !targets[row][0]) return;
    const float *box = boxes + 4 * row;
    float bgr[3];
    bgr_at(frames[row], box[0], box[1], box[2] * context, box[3] * context, index, width, height, most_taps, bgr);
    for (int c = 0; c < 3; ++c)
        crops[(3 * row + c) * width * height + index] = normalised ? bgr[c] / 127.5f - 1 : bgr[c];
}

// Gathers tensors from the targets' homes into the batch, or scatters them back.
extern "C" __global__ void transfer(const Homes *targets, const Move *moves, int is_gather) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
    const Move move = moves[blockIdx.z];
    if (!targets[row][0]) return;
    float *in_batch = move.rows + row * move.length, *at_home = targets[row][move.home] + move.offset;
    for (int i = index; i < move.length; i += gridDim.x * blockDim.x) {
        if (is_gather) in_batch[i] = at_home[i];
        else at_home[i] = in_batch[i];
    }
}

extern "C" __global__ void picture(
    const Frame *frame, unsigned char *pixels, float centre_x, float centre_y, float w, float h,
    int width, int height, int most_taps) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= width * height) return;
    float bgr[3];
    bgr_at(*frame, centre_x, centre_y, w, h, index, width, height, most_taps, bgr);
    for (int c = 0; c < 3; ++c) pixels[3 * index + c] = (unsigned char)(bgr[c] + 0.5f);
}
