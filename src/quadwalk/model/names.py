from quadwalk.data.vocabulary import Vocabulary as Names

__all__ = ["Names"]
