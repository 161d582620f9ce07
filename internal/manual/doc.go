// Package manual keeps README.md, CONTRIBUTING.md and docs/*.md true. Its tests compile each Go block, follow each
// relative link, and compare the table of default limits with the options' doc comments.
//
// A block that has a package clause is compiled as it stands. Any other is a fragment: declarations, then statements,
// which may return an error or nothing. A fragment may leave variables unused, and may use the packages and variables
// of names_test.go without declaring them. It declares anything else in a comment on the line above its fence:
//
//	<!-- go: type User struct{}; var load func(name string) (User, error) -->
//
// A page that imports from contrib is compiled in that module.
package manual
