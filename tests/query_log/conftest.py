from support.logged_shop import shop

__all__ = ["shop"]
