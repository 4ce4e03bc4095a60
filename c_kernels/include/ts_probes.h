/* What the probes of `compare` and `tune` call. It is put before the user's C on the host twin only. */
#ifndef TS_PROBES_H
#define TS_PROBES_H

#define TS_PROBE static inline __attribute__((used, nodebug))

/* Each call is later given the number of its place. */
void __ts_saturated(_Bool happened);
#define TS_SATURATED(happened) __ts_saturated(happened)

/* One float variable. All members are doubles, so that NumPy sees the table as a matrix. */
struct __ts_slot {
    double scale; /* 2 to the power of the fraction bits; 0 leaves the variable in float */
    double step, low, high;
    double half;     /* added before rounding down */
    double sentinel; /* magnitudes from here up only start a search for an extreme, as FLT_MAX does */
    double least, greatest, not_finite, saturations;
};

extern double __ts_slots[];
extern long long __ts_counts[];

TS_PROBE void __ts_count(int place, _Bool happened) { __ts_counts[place] += happened; }

/* To nearest even. The host's baseline instruction set may have no instruction for it. */
TS_PROBE double __ts_nearest(double x)
{
    return __builtin_fabs(x) < 0x1p51 ? (x + 0x1.8p52) - 0x1.8p52 : x;
}

/* The value as its variable holds it. Data and constants are converted beforehand, to nearest even; what
 * the kernel computes is rounded as integer code rounds, by adding and shifting. */
TS_PROBE double __ts_hold(int variable, _Bool computed, double value)
{
    struct __ts_slot *slot = (struct __ts_slot *)__ts_slots + variable;
    /* Too few bits can keep an iteration from ever converging. */
    if (computed && --__ts_counts[0] < 0)
        __builtin_trap();
    if (slot->scale == 0) {
        if (__builtin_expect(!(value >= slot->least && value <= slot->greatest), 0)) {
            if (__builtin_fabs(value) >= slot->sentinel)
                return value;
            slot->not_finite += !__builtin_isfinite(value);
            slot->least = value < slot->least ? value : slot->least;
            slot->greatest = value > slot->greatest ? value : slot->greatest;
        }
        return value;
    }
    double scaled = computed ? value * slot->scale + slot->half : value * slot->scale;
    double raw = __ts_nearest(scaled);
    if (computed)
        raw -= (double)(raw > scaled);
    if (__builtin_expect(!(raw >= slot->low && raw <= slot->high), 0)) {
        slot->saturations += !(__builtin_fabs(value) >= slot->sentinel);
        raw = raw < slot->low ? slot->low : slot->high;
    }
    return raw * slot->step;
}

TS_PROBE float __ts_holdf(int variable, _Bool computed, float value)
{
    return (float)__ts_hold(variable, computed, value);
}

#endif
