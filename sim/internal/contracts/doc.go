// Package contracts checks Gyre's contracts on random programs in simulated worlds. It is all tests.
//
//	GYRE_SIM_SEEDS=100000 go test ./sim/internal/contracts -run TestContracts -timeout 1h
//	go test ./sim/internal/contracts -run TestPlantedBugs -plant
package contracts
