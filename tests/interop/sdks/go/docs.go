//go:build docs

package main

// The Go code of docs/backend.md is built in this module. This import keeps its library in go.mod.
import _ "github.com/golang-jwt/jwt/v5"
