"""What a hidden state emits."""
