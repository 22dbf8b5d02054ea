"""The decide stage: how likely an answer is right, and who must look."""
