"""Recipes: the decoder, the loss and the optimisers that the one training loop works with."""
