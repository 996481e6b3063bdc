// Element types. The numbers are XLA's.
typedef enum firnc_type {
  FIRNC_PRED = 1,
  FIRNC_S8 = 2,
  FIRNC_S16 = 3,
  FIRNC_S32 = 4,
  FIRNC_S64 = 5,
  FIRNC_U8 = 6,
  FIRNC_U16 = 7,
  FIRNC_U32 = 8,
  FIRNC_U64 = 9,
  FIRNC_F16 = 10,
  FIRNC_F32 = 11,
  FIRNC_F64 = 12,
  FIRNC_C64 = 15,
  FIRNC_BF16 = 16,
  FIRNC_C128 = 18
} firnc_type;

// One argument or result: a row-major array.
typedef struct firnc_tensor {
  // The name that the config gives it, or "".
  const char *name;
  // The tensor or variable in the model.
  const char *source;
  firnc_type type;
  size_t rank;
  const int64_t *dims;
  size_t bytes;
  size_t alignment;
  // The argument whose next value this result is, or -1. The class copies it there after a run.
  int updates;
} firnc_tensor;

// All that is needed to run a model without knowing which one it is.
typedef struct firnc_info {
  firnc_entry run;
  // The feeds, then the variables, then the random state if there is one.
  size_t num_arguments;
  const firnc_tensor *arguments;
  // The fetches, then the updates in the order of their arguments.
  size_t num_results;
  const firnc_tensor *results;
  size_t num_variables;
  // Whether the last argument is a seed and a counter, and the last result is their update.
  int has_random_state;
  size_t scratch_bytes;
  // The further scratch memory that each worker after the first needs.
  size_t worker_bytes;
  // More workers than this would have nothing to do.
  size_t max_workers;
  // Zero unless compiled with --xla_hlo_profile. Then `run` takes one more pointer after the
  // results, to int64_t[2][num_counters], and adds each kernel's clock ticks and calls there.
  size_t num_counters;
  const char *const *counter_names;
} firnc_info;

#ifdef __cplusplus
#define FIRNC_INLINE inline
#else
#define FIRNC_INLINE static inline
#endif
