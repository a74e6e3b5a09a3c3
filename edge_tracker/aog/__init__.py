"""The And-Or graph of Lu, Wu and Zhu (CVPR 2014): a part model of one object, learned online."""
