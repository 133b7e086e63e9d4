"""Views of CRFs, taggers and segmenters."""
