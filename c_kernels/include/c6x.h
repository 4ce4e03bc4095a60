/* The C62x's control registers. The intrinsics need no header, here as with TI's compiler.
 *
 * On other boards the registers are plain variables, and the saturating intrinsics set CSR's SAT bit.
 */
#ifndef TS_C6X_H
#define TS_C6X_H

#include "ts_dialect.h"

extern __cregister volatile unsigned int AMR;
extern __cregister volatile unsigned int CSR;
extern __cregister volatile unsigned int IFR;
extern __cregister volatile unsigned int ISR;
extern __cregister volatile unsigned int ICR;
extern __cregister volatile unsigned int IER;
extern __cregister volatile unsigned int ISTP;
extern __cregister volatile unsigned int IRP;
extern __cregister volatile unsigned int NRP;

#endif
