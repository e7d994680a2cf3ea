"""Has editable installs include `data_files` too. The metadata are in setup.cfg."""

from setuptools import Distribution, setup


class DataDistribution(Distribution):
    # setuptools' editable_wheel asks for `has_data`, which Distribution does not define.
    has_data = Distribution.has_data_files


setup(distclass=DataDistribution)
