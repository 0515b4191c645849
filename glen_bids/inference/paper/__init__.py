"""GLEN as published by Chen, Wu and Hong (2019)."""
