/* y[i] is the filtered x[i + taps - 1]: x starts with its history. */
void fir(const float *x, const float *h, float *y, int count, int taps)
{
    for (int i = 0; i < count; i++) {
        float sum = 0;
        for (int k = 0; k < taps; k++)
            sum += h[k] * x[i + taps - 1 - k];
        y[i] = sum;
    }
}
