"""Item-to-item lists: alternatives for `similar`, and companions for `together`."""
