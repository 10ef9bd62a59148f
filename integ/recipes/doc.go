// Package recipes has no code of its own. Its tests are the recipes of docs/recipes.md, and the tutorial's tool.
package recipes
