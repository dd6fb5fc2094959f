"""Bags and data sets in; tables, bags and video out."""
