package sim

import "time"

// SetPatience shortens the wait for a program that is stuck.
func SetPatience(d time.Duration) { outsidePatience = d }
