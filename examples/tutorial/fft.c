/* A radix-2 FFT in place, scaled by 1/n. z holds n complex points in bit-reversed order;
   w holds exp(-2 pi i k / n) for k below n / 2. Real and imaginary parts alternate. */
void fft(float *z, const float *w, int n)
{
    for (int half = 1, step = n / 2; half < n; half *= 2, step /= 2)
        for (int group = 0; group < n; group += 2 * half)
            for (int k = 0; k < half; k++) {
                float *a = z + 2 * (group + k), *b = a + 2 * half;
                float c = w[2 * k * step], s = w[2 * k * step + 1];
                float re = b[0] * c - b[1] * s, im = b[0] * s + b[1] * c;
                b[0] = (a[0] - re) / 2;
                b[1] = (a[1] - im) / 2;
                a[0] = (a[0] + re) / 2;
                a[1] = (a[1] + im) / 2;
            }
}
