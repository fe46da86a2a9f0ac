// Which bug this run has planted: the number in the variable BUG, or 0 for the code as it is. It is read at
// run time, so that one build of the verifier serves all. A model lists its bugs as `#define BUG_NAME NUMBER`.
byte bug;

inline plant() { c_code { now.bug = getenv("BUG") ? atoi(getenv("BUG")) : 0; } }
