OPENQASM 3.0;
include "stdgates.inc";
bit[3] meas;
qubit[3] q;
meas[0] = measure q[0];
meas[1] = measure q[1];
meas[2] = measure q[2];
