// Crops, converts and normalises in one pass over a frame in device memory.
// It computes what cpu_crop.py does. crop_kernel.py defines PADDING and WIDEST_TAP_PX,
// and frame_upload.py fills in the structures.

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

// The mean over a rectangle of frame pixels.
__device__ float sample(const Channel &channel, float x, float y, float width, float height, int most_taps) {
    float step_x = width / channel.across, step_y = height / channel.down;
    int taps = 1;
    while (taps < most_taps && fmaxf(step_x, step_y) > WIDEST_TAP_PX) {
        taps *= 2;
        step_x /= 2;
        step_y /= 2;
    }
    const float first_x = x / channel.across - channel.left + (step_x - 1) / 2;
    const float first_y = y / channel.down - channel.top + (step_y - 1) / 2;
    float sum = 0;
    for (int row = 0; row < taps; ++row)
        for (int column = 0; column < taps; ++column)
            sum += bilinear(channel, first_x + column * step_x, first_y + row * step_y);
    return sum / (taps * taps);
}

// The frame and the box are read from device memory, so that one CUDA graph serves every frame
// and a crop can follow a box that a network has just written.
extern "C" __global__ void crop(
    const Frame *frame, const float *box, float *planes, int width, int height, float context,
    int most_taps, int normalised) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= width * height) return;
    const float step_x = box[2] * context / width, step_y = box[3] * context / height;
    const float x = box[0] + (index % width - width * 0.5f) * step_x;
    const float y = box[1] + (index / width - height * 0.5f) * step_y;

    float values[3];
    for (int c = 0; c < 3; ++c) values[c] = sample(frame->channels[c], x, y, step_x, step_y, most_taps);
    for (int c = 0; c < 3; ++c) {
        const float *mix = frame->to_bgr[c];
        const float mixed = mix[0] * values[0] + mix[1] * values[1] + mix[2] * values[2] + mix[3];
        const float level = fminf(fmaxf(mixed, 0.f), 255.f);
        planes[c * width * height + index] = normalised ? level / 127.5f - 1 : level;
    }
}
