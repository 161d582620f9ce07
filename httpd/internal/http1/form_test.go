package http1

import (
	"net/url"
	"testing"
)

// FuzzForm checks each field against net/url, on forms that it takes without complaint.
func FuzzForm(f *testing.F) {
	for _, form := range []string{"", "a", "a=", "ab=1&a=2&a=3", "&&a+b=c+d&%61=%3D=", "a%3Db=1&=2", "a=%&b=%4"} {
		f.Add(form, "a")
	}
	f.Fuzz(func(t *testing.T, form, other string) {
		fields, err := url.ParseQuery(form)
		if FormValue([]byte(form), other); err != nil {
			return
		}
		names := []string{other}
		for name := range fields {
			names = append(names, name)
		}
		for _, name := range names {
			got := FormValue([]byte(form), name)
			if (got != nil) != fields.Has(name) || string(AppendUnescaped(nil, got, ' ')) != fields.Get(name) {
				t.Errorf("%q in %q is %q, want %q", name, form, got, fields[name])
			}
		}
	})
}
