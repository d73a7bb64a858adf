"""Presenting to windows of a private Xvfb, and reading them back through Xlib."""

import contextlib
import time

import pytest
from numpy.testing import assert_array_equal

from tests import harness
from tests.icd.presentation.windows import (
    Swapchain,
    Window,
    application,
    noise,
    packed,
    server,
    xlib,
)
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import ffi, vk

SIZE = 37, 21
SCREEN = "64x64x24"
LOST = {"result": "VkErrorSurfaceLostKhr"}


def passes(program, *arguments, **options):
    done = harness.run_python(program, *arguments, **options)
    assert done.stdout + done.stderr == ""


@contextlib.contextmanager
def desktop(screen=SCREEN, size=SIZE, **options):
    with server(screen) as (process, name), application(**options) as app:
        yield app, Window(name, size), process


def assert_shows(app, window, rgba, widths=(8, 8, 8)):
    vk.vkDeviceWaitIdle(app.device.handle)
    assert_array_equal(window.pixels(), packed(rgba, widths))


def present_every_format():
    with desktop(layers=["VK_LAYER_KHRONOS_validation"]) as (app, window, _):
        for kind in ("Xcb", "Xlib"):
            surface = app.surface(kind, window)
            assert app.query("SurfaceSupport", 0, surface)
            extent = app.query("SurfaceCapabilities", surface).currentExtent
            assert (extent.width, extent.height) == SIZE
            offered = {each.format for each in app.query("SurfaceFormats", surface)}
            assert {vk.VK_FORMAT_B8G8R8A8_SRGB, vk.VK_FORMAT_B8G8R8A8_UNORM} <= offered
            for format in ("B8G8R8A8_SRGB", "B8G8R8A8_UNORM", "R8G8B8A8_SRGB", "R8G8B8A8_UNORM"):
                if (code := getattr(vk, f"VK_FORMAT_{format}")) in offered:
                    swapchain = Swapchain(app, surface, SIZE, format)
                    for frame in range(5):
                        swapchain.frame(rgba := noise(SIZE, code + frame))
                    vk.vkDeviceWaitIdle(app.device.handle)
                    deadline = time.monotonic() + 20  # idleness need not include presenting
                    while (window.pixels() != packed(rgba)).any():
                        assert time.monotonic() < deadline
                    app.device.destroy(swapchain.handle)


@pytest.mark.parametrize("driver", [harness.vkscope_manifest, harness.lavapipe_manifest])
def test_the_window_shows_the_last_frame_and_the_validation_layer_is_silent(driver):
    passes(present_every_format, driver=driver())


def present_once(screen, size, widths):
    with desktop(screen, size) as (app, window, _):
        Swapchain(app, app.surface("Xcb", window), size).frame(rgba := noise(size))
        assert_shows(app, window, rgba, widths)


@pytest.mark.parametrize(
    ("depth", "widths"), [(15, (5, 5, 5)), (16, (5, 6, 5)), (30, (10, 10, 10))]
)
def test_pixels_are_converted_to_the_windows_visual(depth, widths):
    passes(present_once, f"64x64x{depth}", SIZE, widths)


def test_a_frame_may_exceed_the_largest_request_of_16_mib():
    passes(present_once, "2200x2000x24", (2200, 2000), (8, 8, 8))


def query_visuals():
    with server(SCREEN, "64x64x8") as (_, name), application() as app:
        for screen, expected in enumerate((True, False)):
            window = Window(name, SIZE, screen)
            for kind, handle in (("Xcb", window.connection), ("Xlib", window.display)):
                ask = app.instance.raw(f"vkGetPhysicalDevice{kind}PresentationSupportKHR")
                pointer = ffi.cast("void *", handle)
                assert ask(app.instance.physical, 0, pointer, window.visual) == expected
                assert app.query("SurfaceSupport", 0, app.surface(kind, window)) == expected
        with refused("true colour", result="VkErrorInitializationFailed"):
            Swapchain(app, app.surfaces[-1], SIZE)


def test_a_window_with_a_palette_is_not_supported():
    passes(query_visuals)


def wait_for_another_queue():
    with desktop() as (app, window, _):
        device, swapchain = app.device, Swapchain(app, app.surface("Xlib", window), SIZE, count=2)
        index, _ = swapchain.acquire(), swapchain.acquire()
        timeline = vk.VkSemaphoreTypeCreateInfo(semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE)
        gate, painted = device.create("Semaphore", pNext=timeline), device.create("Semaphore")
        device.submit(
            swapchain.painting(swapchain.images[index], rgba := noise(SIZE)),
            queue=vk.vkGetDeviceQueue(device.handle, 0, 1),
            pNext=vk.VkTimelineSemaphoreSubmitInfo(pWaitSemaphoreValues=[1]),
            pWaitSemaphores=[gate],
            pWaitDstStageMask=[vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT],
            pSignalSemaphores=[painted],
        )
        app.present((swapchain, index), pWaitSemaphores=[painted])
        with pytest.raises(vk.VkTimeout):
            swapchain.acquire(50_000_000)
        assert not window.pixels().any()
        vk.vkSignalSemaphore(device.handle, vk.VkSemaphoreSignalInfo(semaphore=gate, value=1))
        assert swapchain.acquire() == index
        assert_shows(app, window, rgba)


def test_an_image_is_shown_and_freed_only_after_its_waits():
    passes(wait_for_another_queue)


def resize():
    with desktop(extensions=["VK_EXT_headless_surface"]) as (app, window, _):
        surface = app.surface("Xlib", window)
        old, other = Swapchain(app, surface, SIZE), Swapchain(app, app.surface("Headless"), SIZE)
        images, results = [(each, each.acquire()) for each in (other, old)], ffi.new("VkResult[2]")
        window.resize((50, 40))
        with pytest.raises(vk.VkErrorOutOfDateKhr):
            app.present(*images, pResults=results)
        assert list(results) == [vk.VK_SUCCESS, vk.VK_ERROR_OUT_OF_DATE_KHR]
        with pytest.raises(vk.VkErrorOutOfDateKhr):
            old.acquire()
        extent = app.query("SurfaceCapabilities", surface).currentExtent
        new = Swapchain(app, surface, (extent.width, extent.height), old=old)
        app.device.destroy(old.handle)
        new.frame(rgba := noise((50, 40)))
        assert_shows(app, window, rgba)


def test_a_resize_outdates_the_swapchain_and_its_successor_works():
    passes(resize)


def present_through_an_alias():
    with desktop() as (app, window, _):
        swapchain = Swapchain(app, app.surface("Xcb", window), SIZE)
        _, index = swapchain.acquire(), swapchain.acquire()
        image = app.device.create(
            "Image",
            pNext=vk.VkImageSwapchainCreateInfoKHR(swapchain=swapchain.handle),
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=vk.VK_FORMAT_B8G8R8A8_UNORM,
            extent=vk.VkExtent3D(*SIZE, 1),
            usage=vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
            **dict.fromkeys(("mipLevels", "arrayLayers", "samples"), 1),
        )
        chain = vk.VkBindImageMemorySwapchainInfoKHR(swapchain=swapchain.handle, imageIndex=index)
        chain.sType = 1000060009  # the binding's is wrong
        binding = vk.VkBindImageMemoryInfo(pNext=chain, image=image)
        vk.vkBindImageMemory2(app.device.handle, 1, [binding])
        app.device.submit(swapchain.painting(image, rgba := noise(SIZE)))
        app.present((swapchain, index))
        assert_shows(app, window, rgba)


def test_an_image_can_be_bound_to_a_swapchains_memory():
    passes(present_through_an_alias)


def lose(what, kind):
    with desktop() as (app, window, process):
        device, surface = app.device, app.surface(kind, window)
        swapchain = Swapchain(app, surface, SIZE)
        queued, held = swapchain.acquire(), swapchain.acquire()
        event, stage = device.create("Event"), vk.VK_PIPELINE_STAGE_HOST_BIT
        with device.record() as commands:
            vk.vkCmdWaitEvents(commands, 1, [event], stage, 1, 0, None, 0, None, 0, None)
        device.submit(commands)
        app.present((swapchain, queued))  # reaches the server only after the loss
        if what == "window":
            window.request("XDestroyWindow")
        else:
            process.terminate()
            process.wait()
        vk.vkSetEvent(device.handle, event)
        vk.vkDeviceWaitIdle(device.handle)
        for attempt in (
            lambda: app.present((swapchain, held)),
            swapchain.acquire,
            lambda: app.query("SurfaceCapabilities", surface),
            lambda: Swapchain(app, surface, SIZE, old=swapchain),
        ):
            with refused(what, **LOST):
                attempt()
        if what == "window":
            xlib("XSync", None, window.display, 0)  # would deliver any error left for the host


@pytest.mark.parametrize("kind", ["Xcb", "Xlib"])
@pytest.mark.parametrize("what", ["window", "connection"])
def test_a_loss_is_a_result_and_the_host_lives(what, kind):
    passes(lose, what, kind)


def test_vulkaninfo_lists_both_kinds_of_surface():
    with server(SCREEN) as (_, name):
        done = harness.run("vulkaninfo", DISPLAY=name)
    assert "vkscope:" not in done.stderr
    surfaces = done.stdout.partition("Presentable Surfaces")[2]
    assert all(word in surfaces for word in ("xcb_surface", "xlib_surface", "B8G8R8A8_SRGB"))
