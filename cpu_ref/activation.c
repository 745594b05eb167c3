// Activations: a function applied to each value alone. Backward multiplies by its slope there.
#include "cpu_ref/layers.h"

// The chance that a standard normal draw is below x.
static double normal_below(double x) {
    return (1 + erf(x / sqrt(2))) / 2;
}

static double normal_density(double x) {
    return exp(-x * x / 2) / sqrt(2 * M_PI);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static real value_at(Activation activation, real x) {
    switch (activation) {
    case ACTIVATION_NONE: break;
    case ACTIVATION_RELU: return x < 0 ? 0 : x; // so that a NaN stays a NaN and reaches the loss
    case ACTIVATION_TANH: return (real)tanh((double)x);
    case ACTIVATION_GELU: return (real)(x * normal_below(x)); // not the form through tanh
    case ACTIVATION_SILU: return (real)(x * sigmoid(x));
    case ACTIVATION_SIGMOID: return (real)sigmoid(x);
    }
    return x;
}

// y is the value at x.
static real slope_at(Activation activation, real x, real y) {
    switch (activation) {
    case ACTIVATION_NONE: break;
    case ACTIVATION_RELU: return (real)(x > 0);
    case ACTIVATION_TANH: return 1 - y * y;
    case ACTIVATION_GELU: return (real)(normal_below(x) + x * normal_density(x));
    case ACTIVATION_SILU: return (real)(sigmoid(x) * (1 + x * (1 - sigmoid(x))));
    case ACTIVATION_SIGMOID: return y * (1 - y);
    }
    return 1;
}

// ReLU is so cheap that choosing it for each value would take ten times as long as the work.
void activation_forward(Activation activation, size_t size, const real *in, real *out) {
    if (activation == ACTIVATION_RELU)
        for (size_t i = 0; i < size; i++)
            out[i] = value_at(ACTIVATION_RELU, in[i]);
    else
        for (size_t i = 0; i < size; i++)
            out[i] = value_at(activation, in[i]);
}

void activation_backward(Activation activation, size_t size, const real *in, const real *out,
                         const real *d_out, real *d_in) {
    if (activation == ACTIVATION_RELU)
        for (size_t i = 0; i < size; i++)
            d_in[i] += slope_at(ACTIVATION_RELU, in[i], out[i]) * d_out[i];
    else
        for (size_t i = 0; i < size; i++)
            d_in[i] += slope_at(activation, in[i], out[i]) * d_out[i];
}
