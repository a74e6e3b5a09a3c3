"""One object to track, whether it comes from a video, a photo or a cut-out on a backdrop."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from export.data import effects
from export.data.effects import Array, Image
from export.data.library import Library, Track


@dataclass(frozen=True)
class Sighting:
    """The object at one moment. With a sprite, `image` is only the backdrop."""

    image: Image
    box: Array  # x, y, w, h
    sprite: Image | None = None
    surroundings: Image | None = None  # shown beyond the image's edges, in place of padding

    def render(self, linear: Array, centre_px: Array, side_px: int) -> Image:
        """A crop with the object at `centre_px`, seen through `linear`."""
        crop = effects.warp(self.image, self.box[:2] + self.box[2:] / 2, linear, centre_px, side_px)
        if self.surroundings is not None:
            corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * self.image.shape[1::-1]
            outline = (
                corners * 0.98 + corners[2] * 0.01 - self.box[:2] - self.box[2:] / 2
            ) @ linear.T + centre_px
            crop = effects.surround(crop, outline, self.surroundings, centre_px)
        self.paste_sprite(crop, linear, centre_px)
        return crop

    def paste_sprite(self, crop: Image, linear: Array, centre_px: Array) -> None:
        if self.sprite is not None:
            sprite_size = np.array(self.sprite.shape[1::-1], float)
            sprite_linear = linear * (self.box[2:] / sprite_size)
            side = int(np.max(np.abs(linear) @ self.box[2:])) + 2
            corner = np.floor(centre_px - side / 2)
            posed = effects.warp(
                self.sprite, sprite_size / 2, sprite_linear, centre_px - corner, side
            )
            effects.paste(crop, posed, corner + side / 2, np.full(2, side))

    def bounds(self, linear: Array) -> tuple[Array, Array]:
        """The object's box through `linear`: its centre from the mapped middle, and its size."""
        if self.sprite is None:
            return np.zeros(2), effects.mapped_size(self.box[2:], linear)
        sprite_size = np.array(self.sprite.shape[1::-1])
        alpha = self.sprite[..., 3]
        solid = (alpha >= alpha.max() // 2).view(np.uint8)
        outline = cv2.convexHull(cv2.findNonZero(solid)).reshape(-1, 2)
        mapped = ((outline + 0.5) / sprite_size - 0.5) * self.box[2:] @ linear.T
        low, high = mapped.min(0), mapped.max(0)
        return (low + high) / 2, high - low + np.abs(linear) @ (self.box[2:] / sprite_size)

    def morphed(self, rng: Generator, strength: float) -> "Sighting":
        if self.sprite is None:
            return self
        margin = self.box[2:] * effects.MORPH_MARGIN
        box = self.box + np.concatenate([-margin, 2 * margin])
        return replace(self, box=box, sprite=effects.morph(rng, self.sprite, strength))

    def as_sprite(self) -> Image:
        return effects.soft_sprite(self.image, self.box) if self.sprite is None else self.sprite


def in_video(track: Track, index: int) -> Sighting:
    return Sighting(track.frames[index], track.boxes[index])


def _random_place(rng: Generator, image: Image, aspect: float) -> Array:
    frame_size = np.array(image.shape[1::-1], float)
    size = rng.uniform(0.07, 0.2) * frame_size.min() * np.array([aspect**0.5, aspect**-0.5])
    return np.concatenate([frame_size * rng.uniform(0.2, 0.8, 2) - size / 2, size])


def cutout_on_backdrop(rng: Generator, library: Library) -> Sighting:
    sprite = library.draw_cutout(rng)
    if rng.random() < 0.5:
        sprite = effects.recolour_sprite(rng, sprite)
    if rng.random() < 0.4:
        frames = library.draw_track(rng).frames
        backdrop = frames[int(rng.integers(len(frames)))]
    else:
        backdrop = library.draw_photo(rng).image
    return Sighting(
        backdrop, _random_place(rng, backdrop, sprite.shape[1] / sprite.shape[0]), sprite
    )


def object_on_backdrop(rng: Generator, library: Library) -> Sighting:
    """An object lifted from its photo with a soft edge, in a photo of its own kind of scene."""
    photo = library.draw_photo(rng)
    inset = photo.box[2:] * 0.065  # a soft sprite takes in a margin
    sprite = effects.soft_sprite(photo.image, photo.box + np.concatenate([inset, -2 * inset]))
    backdrop = library.draw_photo(rng, photo.label).image
    if backdrop is photo.image:
        backdrop = library.draw_photo(rng).image
    return Sighting(backdrop, _random_place(rng, backdrop, photo.box[2] / photo.box[3]), sprite)


def patch_of_photo(rng: Generator, library: Library) -> Sighting:
    """A textured region that need not be an object: users also pick doors, roofs and road marks."""
    image = library.draw_photo(rng).image
    places = [_random_place(rng, image, np.exp(rng.normal(0, 0.5))) for _ in range(3)]
    return max((Sighting(image, box) for box in places), key=lambda s: s.as_sprite()[..., 1].std())


def draw_obstacle(rng: Generator, library: Library) -> Image:
    """A sprite to put in the object's way."""
    return (
        library.draw_cutout(rng) if rng.random() < 0.5 else patch_of_photo(rng, library).as_sprite()
    )
