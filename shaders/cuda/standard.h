// Stands in for the standard headers, which NVRTC lacks. It has the maths functions, `printf` and `assert` built in.
#pragma once

namespace std {
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
using ::ptrdiff_t, ::size_t;
using ::abs, ::acos, ::asin, ::atan, ::atan2, ::ceil, ::cos, ::exp, ::exp2, ::fabs, ::floor, ::fma, ::fmax, ::fmin;
using ::fmod, ::isfinite, ::isinf, ::isnan, ::log, ::log2, ::pow, ::round, ::sin, ::sqrt, ::tan, ::tanh, ::trunc;
}
using std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
typedef ptrdiff_t intptr_t;
typedef size_t uintptr_t;
typedef unsigned int uint;

#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_E 2.71828182845904523536
#define M_LN2 0.69314718055994530942
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI (1 / M_PI)
#define M_SQRT2 1.41421356237309504880
