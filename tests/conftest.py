from hypothesis import settings

settings.register_profile("compiled", deadline=None, database=None)  # a first call may compile
settings.load_profile("compiled")
