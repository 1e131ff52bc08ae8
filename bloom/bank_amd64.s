//go:build !purego

#include "textflag.h"

// The twins of addAllGo, buildAllGo and hasAllGo, which they beat by
// prefetching. They use nothing beyond baseline amd64.
//
// DI  the bank          SI  the next digest
// R13 its word count    BX  the end of the digests
// R9  masks             R8  the next digest to prefetch for

// AHEAD is how far prefetching leads, in bytes of digests: 64 keys.
#define AHEAD 1024

// PREFETCH starts loading the line of the digest at R8, and steps R8.
#define PREFETCH \
	MOVQ       (R8), AX   \
	MULQ       R13        \
	PREFETCHT0 (DI)(DX*8) \
	ADDQ       $16, R8

// START turns BX from a count into the end, and prefetches for the first keys.
#define START \
	LEAQ    ·masks(SB), R9  \
	SHLQ    $4, BX          \
	ADDQ    SI, BX          \
	MOVQ    SI, R8          \
	LEAQ    AHEAD(SI), CX   \
	CMPQ    CX, BX          \
	CMOVQHI BX, CX          \
	JMP     warmed          \
warm:                       \
	PREFETCH                \
warmed:                     \
	CMPQ    R8, CX          \
	JCS     warm

// LOCATE finds the spot of the digest at SI, and steps SI. It leaves the two
// words at FIRST and SECOND, and their masks in R10 and R11.
#define LOCATE \
	CMPQ R8, BX          \
	JCC  prefetched      \
	PREFETCH             \
prefetched:              \
	MOVQ (SI), AX        \
	ADDQ $16, SI         \
	MULQ R13             \
	MOVQ AX, CX          \
	SHRQ $56, AX         \
	MOVQ (R9)(AX*8), R10 \
	MOVQ R10, R11        \
	SHRQ $44, CX         \
	RORQ CX, R11         \
	SHRL $6, CX          \
	RORQ CX, R10         \
	ANDL $3, AX          \
	ORL  $4, AX          \
	XORQ DX, AX

#define FIRST (DI)(DX*8)
#define SECOND (DI)(AX*8)

// func addAll(b bank, digests []digest)
TEXT ·addAll(SB), NOSPLIT, $0-48
	MOVQ b_base+0(FP), DI
	MOVQ b_len+8(FP), R13
	MOVQ digests_base+24(FP), SI
	MOVQ digests_len+32(FP), BX
	START
	JMP  more

next:
	LOCATE
	LOCK
	ORQ R10, FIRST
	LOCK
	ORQ R11, SECOND

more:
	CMPQ SI, BX
	JCS  next
	RET

// func buildAll(b bank, digests []digest)
TEXT ·buildAll(SB), NOSPLIT, $0-48
	MOVQ b_base+0(FP), DI
	MOVQ b_len+8(FP), R13
	MOVQ digests_base+24(FP), SI
	MOVQ digests_len+32(FP), BX
	START
	JMP  more

next:
	LOCATE
	ORQ R10, FIRST
	ORQ R11, SECOND

more:
	CMPQ SI, BX
	JCS  next
	RET

// func hasAll(b bank, digests []digest, found []bool)
TEXT ·hasAll(SB), NOSPLIT, $0-72
	MOVQ b_base+0(FP), DI
	MOVQ b_len+8(FP), R13
	MOVQ digests_base+24(FP), SI
	MOVQ digests_len+32(FP), BX
	MOVQ found_base+48(FP), R12
	START
	JMP  more

next:
	LOCATE
	MOVQ  FIRST, DX  // an aligned load is atomic
	MOVQ  SECOND, AX
	NOTQ  DX
	NOTQ  AX
	ANDQ  R10, DX
	ANDQ  R11, AX
	ORQ   DX, AX
	SETEQ (R12)
	INCQ  R12

more:
	CMPQ SI, BX
	JCS  next
	RET

// func prefetchTexts(headers unsafe.Pointer, n int, size uintptr)
TEXT ·prefetchTexts(SB), NOSPLIT, $0-24
	MOVQ  headers+0(FP), SI
	MOVQ  n+8(FP), CX
	MOVQ  size+16(FP), BX
	MOVQ  BX, DI
	IMULQ CX, DI

next:
	MOVQ       (SI), AX
	MOVQ       8(SI), DX
	PREFETCHT0 (AX)
	PREFETCHT0 -1(AX)(DX*1)
	PREFETCHT0 (SI)(DI*1)   // a prefetch of any address is harmless
	ADDQ       BX, SI
	DECQ       CX
	JNE        next
	RET

// func prefetchWords(words []*uint64)
TEXT ·prefetchWords(SB), NOSPLIT, $0-24
	MOVQ words_base+0(FP), SI
	MOVQ words_len+8(FP), CX
	JMP  more

next:
	MOVQ       (SI), AX
	PREFETCHT0 (AX)
	ADDQ       $8, SI

more:
	DECQ CX
	JGE  next
	RET
