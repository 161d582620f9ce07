package driver

// SystemNetwork is the real Network, which a simulated one needs for the descriptors that are not its own.
func SystemNetwork() Network { return system{} }

// Simulated is what a simulated Network adds. No system call knows its descriptors.
type Simulated interface {
	// Owns reports whether fd is one of them.
	Owns(fd FD) bool
	Duplicate(fd FD) (FD, error)
}
